// What both filter banks are made of: cosine transforms, and the step back by one granule.
#pragma once

#include "cosine.h"
#include "simd/lanes.h"
#include "simd/opaque.h"

#define FASTFEAT_UNROLL_WHOLLY _Pragma("GCC unroll 36")

namespace fastfeat::FASTFEAT_ISA::layer3 {

// Each lane takes the value of the lane before, which is the granule before. The first takes
// `carry`, and the last one's value is left there for the next batch.
FASTFEAT_INLINE Vec from_granule_before(Vec values, float& carry) {
#if FASTFEAT_AVX512 || FASTFEAT_AVX2
  const Vec turned = (Vec)permute((IntVec)values, (lane_numbers() - 1) & (kLanes - 1));
#else
  const Vec turned = {values[3], values[0], values[1], values[2]};
#endif
#if FASTFEAT_AVX2
  const Vec shifted = _mm256_blend_ps(turned, splat(carry), 1);
#else
  const Vec shifted = lane_numbers() == 0 ? splat(carry) : turned;
#endif
  carry = turned[0];
  return shifted;
}

// The same for values in memory. It may read the float before them.
FASTFEAT_INLINE Vec from_granule_before(const Vec* values, float& carry) {
#if FASTFEAT_AVX2
  // A load moves the lanes along for less than a shuffle across the halves of a register.
  const float* lanes = reinterpret_cast<const float*>(values);
  const Vec shifted = _mm256_blend_ps(load<Vec>(lanes - 1), splat(carry), 1);
  carry = *opaque(lanes + kLanes - 1);
  return shifted;
#else
  return from_granule_before(*values, carry);
#endif
}

// cos(pi * i / kHalfTurn) for a whole turn.
template <int kHalfTurn>
struct Cosines {
  constexpr Cosines() : values() {
    for (int i = 0; i < 2 * kHalfTurn; ++i) values[i] = float(-cos_pi(i - kHalfTurn, kHalfTurn));
  }
  constexpr float operator[](int i) const { return values[i % (2 * kHalfTurn)]; }
  float values[2 * kHalfTurn];
};

template <int kHalfTurn>
constexpr Cosines<kHalfTurn> kCosines;

template <int kSize>
FASTFEAT_INLINE void dct4(Vec (&x)[kSize]);

// x[m] becomes the sum of x[k] cos(pi m (2k + 1) / 2N). The even outputs depend only on the sums of
// mirrored inputs, and the odd ones on their differences.
template <int kSize>
FASTFEAT_INLINE void dct2(Vec (&x)[kSize]) {
  if constexpr (kSize > 1) {
    constexpr int kHalf = kSize / 2;
    Vec sums[kHalf], differences[kHalf];
    FASTFEAT_UNROLL
    for (int k = 0; k < kHalf; ++k) {
      sums[k] = x[k] + x[kSize - 1 - k];
      differences[k] = subtract(x[k], x[kSize - 1 - k]);
    }
    if constexpr (kSize % 2 == 0) {
      dct2(sums);
      dct4(differences);
      FASTFEAT_UNROLL
      for (int m = 0; m < kHalf; ++m) x[2 * m] = sums[m], x[2 * m + 1] = differences[m];
    } else {
      const Vec middle = x[kHalf];
      FASTFEAT_UNROLL
      for (int m = 0; m < kSize; ++m) {
        const Vec* in = m % 2 ? differences : sums;
        Vec total = in[0] * kCosines<2 * kSize>[m];
        FASTFEAT_UNROLL
        for (int k = 1; k < kHalf; ++k) {
          if (m * (2 * k + 1) % (2 * kSize) == kSize) continue;  // The cosine is zero.
          total += in[k] * kCosines<2 * kSize>[m * (2 * k + 1)];
        }
        x[m] = m % 2 ? total : m % 4 ? total - middle : total + middle;
      }
    }
  }
}

// x[m] becomes the sum of x[k] cos(pi (2m + 1) (2k + 1) / 4N). Weighted by 2 cos(pi (2k + 1) / 4N),
// the inputs have a DCT-II that gives the sums of neighbouring outputs.
template <int kSize>
FASTFEAT_INLINE void dct4(Vec (&x)[kSize]) {
  if constexpr (kSize == 1) {
    x[0] *= kCosines<4>[1];
  } else {
    FASTFEAT_UNROLL_WHOLLY
    for (int k = 0; k < kSize; ++k) x[k] *= 2 * kCosines<4 * kSize>[2 * k + 1];
    dct2(x);
    x[0] *= 0.5f;
    FASTFEAT_UNROLL_WHOLLY
    for (int m = 1; m < kSize; ++m) x[m] -= x[m - 1];
  }
}

}  // namespace fastfeat::FASTFEAT_ISA::layer3
