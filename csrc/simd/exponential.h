// The exponential of the feature path. Unlike the one in math.h it fuses nothing, so its bits are
// the same on every CPU.
#pragma once

#include "simd/math.h"

namespace fastfeat::FASTFEAT_ISA {

// Within 2e-7 for x from -87 to 88; anything beyond gives the value at that end.
FASTFEAT_INLINE Vec unfused_exp(Vec x) {
  constexpr float kRounder = 3 << 22;  // Adding it leaves the nearest integer in the low bits.
  // log 2 in two parts, the first so short that its multiples are exact.
  constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;
  x = min(max(x, splat(-87)), splat(88));
  const Vec rounded = x * 1.44269504f + kRounder;
  const Vec twos = rounded - kRounder;
  const Vec rest = (x - twos * kLn2High) - twos * kLn2Low;
  Vec series = splat(1);
  FASTFEAT_UNROLL
  for (int n = 7; n > 0; --n) series = 1.0f + rest * (1.0f / n) * series;
  return (Vec)((UintVec)series + ((UintVec)rounded << 23));
}

}  // namespace fastfeat::FASTFEAT_ISA
