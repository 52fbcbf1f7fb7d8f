// Loads kLanes frames, one into each lane, scaled and dithered.
#pragma once

#include "features/plan.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

// The commonest scale, which costs nothing.
struct One {};
FASTFEAT_INLINE Vec operator*(Vec samples, One) { return samples; }

// As four interleaved partial sums.
template <class Term>
FASTFEAT_INLINE Vec sum_terms(int length, Term term) {
  Vec sums[4] = {};
  int at = 0;
  for (; at + 4 <= length; at += 4) {
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) sums[i] += term(at + i);
  }
  FASTFEAT_UNROLL
  for (int i = 0; i < 3; ++i) {
    if (at + i < length) sums[i] += term(at + i);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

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

inline bool suits_overlapping_load(const Framing& framing) {
  return framing.length % 8 == 0 && framing.shift % 8 == 0 && framing.shift < framing.length;
}

// For kLanes consecutive frames. One shift further on, each frame holds what the next one held, so
// only the first shift is transposed, and the rest comes from moving the lanes along.
//
// kShift is 0, or the shift: as a constant it saves a register for each lane.
// Returns each frame's sum before scaling, if the samples are integers.
template <int kShift, class Sample, class Scale>
FASTFEAT_NOINLINE IntVec load_overlapping_frames(const Sample* __restrict samples,
                                                 const Framing& framing, Scale scale,
                                                 Vec* __restrict signal) {
  constexpr int kInAWord = 4 / sizeof(Sample);
  const int64_t length = framing.length, shift = kShift ? kShift : framing.shift;
  const Sample* frames[kLanes];
  FASTFEAT_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) frames[lane] = samples + lane * shift;
  const Sample* last = frames[kLanes - 1];
  UintVec sums[4] = {};
  for (int64_t first = 0; first < shift; first += 4 * kInAWord) {
    Vec words[4];
    load_tile(frames, first, words);
    _Pragma("GCC unroll 1") for (int64_t at = first; at < length;) {
      FASTFEAT_UNROLL
      for (int i = 0; i < 4; ++i) {
        if constexpr (kInAWord == 2) {
          const IntVec even = low_halves((IntVec)words[i]), odd = (IntVec)words[i] >> 16;
          signal[at + 2 * i] = to_float(even) * scale;
          signal[at + 2 * i + 1] = to_float(odd) * scale;
          sums[i] += (UintVec)(even + odd);
        } else {
          signal[at + i] = words[i] * scale;
        }
      }
      if ((at += shift) >= length) break;
      FASTFEAT_UNROLL
      for (int i = 0; i < 4; ++i) words[i] = shift_in(words[i], last + at + kInAWord * i);
    }
  }
  return (IntVec)((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

}  // namespace fastfeat::FASTFEAT_ISA
