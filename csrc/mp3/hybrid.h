// Alias reduction and the inverse MDCT: from spectral lines to 18 time slots of 32 subbands.
//
// Lanes differ in their block types, so each has its own weights. Where a step does not apply to a
// lane, they are 0 or 1, and so its bits do not depend on what the other lanes hold.
#pragma once

#include "mp3/side_info.h"
#include "mp3/transforms.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA::layer3 {

constexpr int kSubbands = 32, kSlots = 18;
constexpr int kMixedLongSubbands = 2, kAliasedLines = 8;

// The weights of every lane, in some range of subbands.
struct LaneWeights {
  LaneWeights(const Tables& tables, const GranuleShape* shapes, bool is_lowest) {
    int32_t lanes[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = is_lowest && shapes[lane].is_mixed ? 0 : shapes[lane].block_type;
      has_short |= lanes[lane] == kShortBlock;
    }
    const IntVec types = load<IntVec>(lanes), is_short = types == kShortBlock;
    for (int i = 0; i < 36; ++i) {
      const auto window = [&](int type) { return splat(tables.long_windows[type][i]); };
      long_window[i] =
          types < 2 ? (types == 0 ? window(0) : window(1)) : (is_short ? Vec{} : window(3));
    }
    for (int i = 0; i < 12; ++i) short_window[i] = is_short ? splat(tables.short_window[i]) : Vec{};
    for (int i = 0; i < kAliasedLines; ++i) {
      alias_cosines[i] = is_short ? splat(1) : splat(tables.alias_cosines[i]);
      alias_sines[i] = is_short ? Vec{} : splat(tables.alias_sines[i]);
    }
  }

  Vec long_window[36], short_window[12];
  Vec alias_cosines[kAliasedLines], alias_sines[kAliasedLines];
  bool has_short = false;
};

// `upper` is the first line of a subband.
FASTFEAT_INLINE void reduce_aliasing(const LaneWeights& weights, Vec* upper) {
  FASTFEAT_UNROLL
  for (int i = 0; i < kAliasedLines; ++i) {
    const Vec below = upper[-1 - i], above = upper[i];
    upper[-1 - i] = below * weights.alias_cosines[i] - above * weights.alias_sines[i];
    upper[i] = above * weights.alias_cosines[i] + below * weights.alias_sines[i];
  }
}

// Output i of an inverse MDCT, which is the DCT-IV of its lines unfolded to twice the length.
template <int kSize>
FASTFEAT_INLINE Vec unfold(const Vec (&dct)[kSize], int i) {
  constexpr int kQuarter = kSize / 2;
  if (i < kQuarter) return dct[kQuarter + i];
  return -dct[i < 3 * kQuarter ? 3 * kQuarter - 1 - i : i - 3 * kQuarter];
}

// One subband's lines become its time slots.
template <bool kHasShort>
FASTFEAT_NOINLINE void inverse_mdct(const LaneWeights& __restrict weights, bool is_odd,
                                    Vec* __restrict x, float* __restrict overlap) {
  Vec short_dcts[3][6];
  if constexpr (kHasShort) {
    for (int window = 0; window < 3; ++window) {
      FASTFEAT_UNROLL
      for (int i = 0; i < 6; ++i) short_dcts[window][i] = x[3 * i + window];
      dct4(short_dcts[window]);
    }
  }
  Vec long_dct[kSlots];
  FASTFEAT_UNROLL_WHOLLY
  for (int i = 0; i < kSlots; ++i) long_dct[i] = x[i];
  dct4(long_dct);

  const auto windowed = [&](int i) __attribute__((always_inline)) {
    Vec sum = unfold(long_dct, i) * weights.long_window[i];
    FASTFEAT_UNROLL
    for (int window = 0; window < 3; ++window) {
      const int at = i - 6 * (window + 1);
      if (kHasShort && at >= 0 && at < 12) {
        sum += unfold(short_dcts[window], at) * weights.short_window[at];
      }
    }
    return sum;
  };
  // The polyphase filter leaves odd subbands mirrored in frequency.
  const float odd_sign = is_odd ? -1 : 1;
  FASTFEAT_UNROLL_WHOLLY
  for (int slot = 0; slot < kSlots; ++slot) {
    const Vec sum = windowed(slot) + from_granule_before(windowed(kSlots + slot), overlap[slot]);
    x[slot] = slot % 2 ? sum * odd_sign : sum;
  }
}

// Fills in x[18 * subband + slot].
inline void hybrid_filter(const Tables& tables, Batch& batch, Vec* x) {
  const float* spectra[kLanes];
  int lines = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    spectra[lane] = batch.values + lane * kLines;
    lines = max(lines, batch.shapes[lane].lines);
  }
  // Encoders leave the highest subbands empty, and speech often fills only a third.
  const int filled = min((lines + kAliasedLines + kSlots - 1) / kSlots, kSubbands);
  const int subbands = max(filled, batch.carry.subbands);
  batch.carry.subbands = filled;

  const LaneWeights lowest(tables, batch.shapes, true), others(tables, batch.shapes, false);
  const auto weights_of = [&](int subband) -> const LaneWeights& {
    return subband < kMixedLongSubbands ? lowest : others;
  };
  for (int subband = 0, loaded = 0; subband < subbands; ++subband) {
    Vec* own = x + kSlots * subband;
    for (; loaded < min(kSlots * (subband + 1) + kAliasedLines, kLines); loaded += 4) {
      load_tile(spectra, loaded, *reinterpret_cast<Vec(*)[4]>(x + loaded));
    }
    if (subband + 1 < subbands) reduce_aliasing(weights_of(subband + 1), own + kSlots);
    const LaneWeights& weights = weights_of(subband);
    (weights.has_short ? inverse_mdct<true> : inverse_mdct<false>)(weights, subband % 2, own,
                                                                   batch.carry.overlap[subband]);
  }
  memset(x + kSlots * subbands, 0, (kSubbands - subbands) * kSlots * sizeof(Vec));
}

}  // namespace fastfeat::FASTFEAT_ISA::layer3
