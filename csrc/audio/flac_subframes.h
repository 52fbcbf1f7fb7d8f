// Parses the subframes of a FLAC frame: RFC 9639, section 9.2. False means that a field is invalid.
#pragma once

#include "audio/flac_bits.h"
#include "audio/flac_checksum.h"
#include "audio/flac_frame.h"

namespace fastfeat::FASTFEAT_ISA {

FASTFEAT_INLINE int32_t fold_sign(int32_t value) {
  return int32_t(uint32_t(value) << 1) ^ value >> 31;
}

inline void read_unencoded(FrameBits& bits, int width, int count, int32_t* out) {
  for (int i = 0; i < count; ++i) out[i] = fold_sign(bits.take_signed(width));
}

inline bool read_residuals(FrameBits& bits, const Subframe& subframe) {
  const uint32_t method = bits.take(2), partition_order = bits.take(4);
  const int length = subframe.size >> partition_order;
  if (method > 1 || length << partition_order != subframe.size || length < subframe.order) {
    return false;
  }
  const int parameter_bits = 4 + method, escape = (1 << parameter_bits) - 1;
  for (int start = subframe.order, end = length; end <= subframe.size; start = end, end += length) {
    const int parameter = bits.take(parameter_bits);
    if (parameter == escape) {
      read_unencoded(bits, bits.take(5), end - start, subframe.values + start);
    } else {
      bits.take_rice(parameter, end - start, subframe.values + start);
    }
  }
  return true;
}

// Stores the first samples as what is left of them after predicting from a history of zeros. Then
// predictors of any order can run side by side from the first sample.
inline void store_warm_up(const int32_t* samples, const Subframe& subframe) {
  for (int i = 0; i < subframe.order; ++i) {
    int64_t sum = 0;
    for (int j = 0; j < i; ++j) sum += int64_t(subframe.weights[j]) * samples[i - 1 - j];
    subframe.values[i] = fold_sign(int32_t(samples[i] - (sum >> subframe.shift)));
  }
}

inline void set_fixed_predictor(int order, Subframe& subframe) {
  static constexpr int32_t kWeights[5][4] = {{}, {1}, {2, -1}, {3, -3, 1}, {4, -6, 4, -1}};
  subframe.order = order;
  subframe.shift = 0;
  memcpy(subframe.weights, kWeights[order], sizeof kWeights[order]);
}

inline bool read_linear_predictor(FrameBits& bits, int order, Subframe& subframe) {
  const int precision = bits.take(4) + 1;
  subframe.order = order;
  subframe.shift = bits.take_signed(5);
  for (int j = 0; j < order; ++j) subframe.weights[j] = bits.take_signed(precision);
  return precision < 16 && subframe.shift >= 0;
}

inline bool read_subframe(FrameBits& bits, int depth, Subframe& subframe) {
  enum : uint32_t { kConstant = 0, kVerbatim = 1, kFixed = 8, kLastFixed = 12, kLinear = 32 };
  const uint32_t type = bits.take(7);  // With the zero before it.
  const uint64_t wasted = bits.take(1) ? bits.take_unary() + uint64_t(1) : 0;
  if (type >= 64 || wasted >= uint64_t(depth)) return false;
  subframe.wasted = int(wasted);
  subframe.bits = depth - subframe.wasted;

  if (type == kConstant) {
    set_fixed_predictor(0, subframe);
    const int32_t value = fold_sign(bits.take_signed(subframe.bits));
    for (int i = 0, size = subframe.size; i < size; ++i) subframe.values[i] = value;
    return true;
  }
  if (type == kVerbatim) {
    set_fixed_predictor(0, subframe);
    read_unencoded(bits, subframe.bits, subframe.size, subframe.values);
    return true;
  }
  const bool linear = type >= kLinear;
  if (!linear && (type < kFixed || type > kLastFixed)) return false;
  const int order = linear ? type - kLinear + 1 : type - kFixed;
  int32_t warm_up[Subframe::kMaxOrder];
  for (int i = 0; i < order; ++i) warm_up[i] = bits.take_signed(subframe.bits);
  if (!linear) set_fixed_predictor(order, subframe);
  if (linear && !read_linear_predictor(bits, order, subframe)) return false;
  if (!read_residuals(bits, subframe)) return false;
  store_warm_up(warm_up, subframe);
  return true;
}

inline bool is_side_channel(Stereo stereo, int channel) {
  return stereo != Stereo::kIndependent && channel == (stereo == Stereo::kSideRight ? 0 : 1);
}

inline ParsedFrame parse_frame(const uint8_t* frame, int64_t size, const FrameHeader& header,
                               Subframe* subframes) {
  FrameBits bits(frame, size, header.bytes);
  bool valid = true;
  for (int channel = 0; valid && channel < header.format.channels; ++channel) {
    subframes[channel].size = header.block_size;
    const int depth = header.format.bits + is_side_channel(header.stereo, channel);
    valid = read_subframe(bits, depth, subframes[channel]);
  }
  const int64_t bytes = bits.bytes_begun() + 2;  // The checksum follows.
  if (bytes > size) return {FrameFault::kRunsPastTheEnd, 0};
  if (!valid) return {FrameFault::kInvalid, 0};
  const bool intact = checksum_holds(frame, bytes) || !kEnforceChecksums;
  return {intact ? FrameFault::kNone : FrameFault::kWrongChecksum, bytes};
}

}  // namespace fastfeat::FASTFEAT_ISA
