// A frame's side information and scale factors: how its spectra are coded.
#pragma once

#include "mp3/kernels.h"
#include "mp3/standard.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA::layer3 {

using namespace mp3;

constexpr int kLines = 576, kShortBlock = 2;

struct BitReader {
  const uint8_t* bytes;
  int64_t position;  // In bits.

  // The next 57 bits or more, from the top.
  FASTFEAT_INLINE uint64_t peek() const {
    return __builtin_bswap64(load<uint64_t>(bytes + (position >> 3))) << (position & 7);
  }

  // Up to 31 bits, or none.
  FASTFEAT_INLINE int take(int count) {
    const int value = int(peek() >> 1 >> (63 - count));
    position += count;
    return value;
  }
};

// One granule of one channel. Fields have the standard's names.
struct GranuleInfo {
  int part2_3_length, big_values, global_gain, scalefac_compress, block_type;
  int table_select[3], subblock_gain[3];
  int region_ends[3];  // In lines.
  bool mixed_block, preflag, scalefac_scale, count1table_select;
  bool is_valid;
  BlockKind kind;
};

struct SideInfo {
  int main_data_begin;
  int scfsi[2];
  GranuleInfo granules[2][2];  // By granule, then channel.
};

FASTFEAT_INLINE GranuleInfo read_granule_info(const FrameData& frame, BitReader& bits) {
  GranuleInfo info{};
  info.part2_3_length = bits.take(12);
  info.big_values = bits.take(9);
  info.global_gain = bits.take(8);
  info.scalefac_compress = bits.take(frame.is_mpeg1 ? 4 : 9);
  info.is_valid = 2 * info.big_values <= kLines;

  const int* long_starts = frame.bands[kLong].starts;
  if (bits.take(1)) {  // window_switching_flag
    info.block_type = bits.take(2);
    info.mixed_block = bits.take(1);
    for (int i = 0; i < 2; ++i) info.table_select[i] = bits.take(5);
    for (int& gain : info.subblock_gain) gain = bits.take(3);
    info.is_valid &= info.block_type != 0;
    if (info.block_type == kShortBlock) info.kind = info.mixed_block ? kMixed : kShort;
    info.region_ends[0] = info.kind == kLong ? long_starts[8] : frame.bands[kShort].starts[9];
    info.region_ends[1] = kLines;
  } else {
    for (int& table : info.table_select) table = bits.take(5);
    const int region0_bands = bits.take(4) + 1, region1_bands = bits.take(3) + 1;
    info.region_ends[0] = long_starts[region0_bands];
    info.region_ends[1] = long_starts[min(region0_bands + region1_bands, 22)];
  }
  info.region_ends[2] = kLines;
  for (int& end : info.region_ends) end = min(end, 2 * info.big_values);

  if (frame.is_mpeg1) info.preflag = bits.take(1);
  info.scalefac_scale = bits.take(1);
  info.count1table_select = bits.take(1);
  return info;
}

inline void read_side_info(const FrameData& frame, SideInfo& side) {
  BitReader bits{frame.side_info, 0};
  side.main_data_begin = bits.take(frame.is_mpeg1 ? 9 : 8);
  bits.take(!frame.is_mpeg1 ? frame.channels : frame.channels == 1 ? 5 : 3);  // private_bits
  for (int channel = 0; channel < frame.channels; ++channel) {
    side.scfsi[channel] = bits.take(frame.is_mpeg1 ? 4 : 0);
  }
  for (int granule = 0; granule <= frame.is_mpeg1; ++granule) {
    for (int channel = 0; channel < frame.channels; ++channel) {
      side.granules[granule][channel] = read_granule_info(frame, bits);
    }
  }
}

// Scale factors come in four groups, each of one width.
struct FactorGroups {
  const uint8_t* counts;
  int bits[4];
};

inline FactorGroups mpeg1_groups(const GranuleInfo& info) {
  static constexpr uint8_t kCounts[3][4] = {{6, 5, 5, 5}, {9, 9, 9, 9}, {8, 9, 9, 9}};
  const uint8_t* bits = standard::kScaleFactorBits[info.scalefac_compress];
  return {kCounts[info.kind], {bits[0], bits[0], bits[1], bits[1]}};
}

// In MPEG-2 this also decides `preflag`.
inline FactorGroups mpeg2_groups(GranuleInfo& info, bool holds_intensity) {
  const auto counts = [&](int range) { return standard::kScaleFactorCounts[range][info.kind]; };
  int code = info.scalefac_compress;
  if (holds_intensity) {
    if ((code >>= 1) < 180) return {counts(3), {code / 36, code / 6 % 6, code % 6, 0}};
    if ((code -= 180) < 64) return {counts(4), {code / 16, code / 4 % 4, code % 4, 0}};
    code -= 64;
    return {counts(5), {code / 3, code % 3, 0, 0}};
  }
  if (code < 400) return {counts(0), {code / 80, code / 16 % 5, code / 4 % 4, code % 4}};
  if ((code -= 400) < 100) return {counts(1), {code / 20, code / 4 % 5, code % 4, 0}};
  code -= 100;
  info.preflag = true;
  return {counts(2), {code / 3, code % 3, 0, 0}};
}

// One for each of Bands. Those of the highest bands are not coded, and are zero.
struct ScaleFactors {
  uint8_t values[Bands::kMost];
  FactorGroups groups;
};

// The bits of `kept`, from the highest of four, mark groups that stay as in the granule before.
inline void read_scale_factors(BitReader& bits, int kept, ScaleFactors& factors) {
  int band = 0;
  for (int group = 0; group < 4; ++group) {
    const int end = band + factors.groups.counts[group], width = factors.groups.bits[group];
    if (kept & 8 >> group) band = end;
    for (; band < end; ++band) factors.values[band] = uint8_t(bits.take(width));
  }
  for (int i = 0; i < 3; ++i) factors.values[band + i] = 0;
}

}  // namespace fastfeat::FASTFEAT_ISA::layer3
