// Logarithm and exponential from IEEE operations alone, so that no libm decides the bits.
#pragma once

#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr float kLn2 = 0.693147182f;

// For normal positive x. With x = m * 2^e and m in [sqrt(1/2), sqrt(2)), log m = 2 atanh(s) for
// s = (m - 1) / (m + 1); the odd polynomial is within 3e-8 of that.
// The two halves are apart so that a loop can overlap the division with the polynomial.
struct LogParts {
  Vec s, exponent_part;
};

FASTFEAT_INLINE LogParts start_log(Vec x) {
  constexpr uint32_t kSqrtHalfBits = 0x3f3504f3, kExponentMask = 0xff800000;
  const UintVec exponent = ((UintVec)x - kSqrtHalfBits) & kExponentMask;
  const Vec m = (Vec)((UintVec)x - exponent);
  return {(m - 1.0f) / (m + 1.0f), to_float((IntVec)exponent) * (kLn2 / (1 << 23))};
}

FASTFEAT_INLINE Vec finish_log(LogParts parts) {
  const Vec s = parts.s, s2 = s * s;
  return parts.exponent_part + s * (2.00000083f + s2 * (0.666440785f + s2 * 0.415177047f));
}

FASTFEAT_INLINE Vec log(Vec x) { return finish_log(start_log(x)); }

// For x <= 0, within 2e-7; anything below -80 gives exp(-80).
FASTFEAT_INLINE Vec exp(Vec x) {
  constexpr float kRounder = 3 << 22;  // Adding it leaves the nearest integer in the low bits.
  const Vec powers = max(x, splat(-80)) * (1 / kLn2);
  const Vec rounded = powers + kRounder;
  const Vec f = powers - (rounded - kRounder);
  Vec sum = multiply_add(f, splat(1.32764718e-3f), splat(9.67554133e-3f));
  sum = multiply_add(f, sum, splat(5.55071327e-2f));
  sum = multiply_add(f, sum, splat(0.240221197f));
  sum = multiply_add(f, sum, splat(0.693146967f));
  sum = multiply_add(f, sum, splat(1.0f));
  return (Vec)((UintVec)sum + ((UintVec)rounded << 23));
}

}  // namespace fastfeat::FASTFEAT_ISA
