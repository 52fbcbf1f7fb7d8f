// Loads kLanes frames, one into each lane, scaled and dithered.
#pragma once

#include "features/plan.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

// The commonest scale, which costs nothing.
struct One {};
FASTFEAT_INLINE Vec operator*(Vec samples, One) { return samples; }

template <class Scale>
FASTFEAT_INLINE void load_samples(const float* const* frames, int at, Scale scale, Vec (&out)[4]) {
  load_tile(frames, at, out);
  FASTFEAT_UNROLL
  for (int i = 0; i < 4; ++i) out[i] = out[i] * scale;
}

// Samples are transposed in pairs, and widened only afterwards.
template <class Scale>
FASTFEAT_INLINE void load_samples(const int16_t* const* frames, int at, Scale scale,
                                  Vec (&out)[8]) {
  Vec pairs[4];
  load_tile(frames, at, pairs);
  FASTFEAT_UNROLL
  for (int i = 0; i < 4; ++i) {
    out[2 * i] = to_float(low_halves((IntVec)pairs[i])) * scale;
    out[2 * i + 1] = to_float((IntVec)pairs[i] >> 16) * scale;
  }
}

// Returns each frame's sum, taken as four interleaved partial sums.
template <class Sample, class Scale, class NoiseSource>
FASTFEAT_NOINLINE Vec load_frames(const Sample* const* __restrict frames, int length, Scale scale,
                                  const NoiseSource noise, Vec* __restrict signal) {
  constexpr int kTile = 16 / sizeof(Sample);
  Vec sums[4] = {};
  const auto keep = [&](int at, int i, Vec sample) {
    sample = noise.add_to(sample, at + i);
    signal[at + i] = sample;
    sums[i % 4] += sample;
  };
  int at = 0;
  for (; at + kTile <= length; at += kTile) {
    Vec tile[kTile];
    load_samples(frames, at, scale, tile);
    FASTFEAT_UNROLL
    for (int i = 0; i < kTile; ++i) keep(at, i, tile[i]);
  }
  FASTFEAT_UNROLL
  for (int i = 0; i < kTile - 1; ++i) {
    if (at + i >= length) break;
    float samples[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) samples[lane] = frames[lane][at + i];
    keep(at, i, load<Vec>(samples) * scale);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Whether load_overlapping_frames gives what load_frames does. A sum of up to 512 int16 samples is
// exact in float32, so it may be taken in any order.
inline bool suits_overlapping_load(const Framing& framing) {
  return framing.length <= 512 && framing.length % 8 == 0 && framing.shift % 8 == 0 &&
         framing.shift < framing.length;
}

// For kLanes consecutive frames. One shift further on, each frame holds what the next one held, so
// only the first shift is transposed, and the rest comes from moving the lanes along.
inline FASTFEAT_NOINLINE Vec load_overlapping_frames(const int16_t* const* __restrict frames,
                                                     const Framing& framing,
                                                     Vec* __restrict signal) {
  const int64_t length = framing.length, shift = framing.shift;
  const int16_t* last = frames[kLanes - 1];
  Vec sums[4] = {};
  for (int64_t first = 0; first < shift; first += 8) {
    Vec pairs[4];
    load_tile(frames, first, pairs);
    for (int64_t at = first;;) {
      FASTFEAT_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Vec even = to_float(low_halves((IntVec)pairs[i]));
        const Vec odd = to_float((IntVec)pairs[i] >> 16);
        signal[at + 2 * i] = even;
        signal[at + 2 * i + 1] = odd;
        sums[i] += even + odd;
      }
      if ((at += shift) >= length) break;
      FASTFEAT_UNROLL
      for (int i = 0; i < 4; ++i) pairs[i] = shift_in(pairs[i], last + at + 2 * i);
    }
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace fastfeat::FASTFEAT_ISA
