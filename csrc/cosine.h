// Cosines for the compiler to work out, so that no libm decides the bits.
#pragma once

namespace fastfeat {

// cos(pi * numerator / denominator), for angles from -pi to pi.
static constexpr double cos_pi(int numerator, int denominator) {
  const double angle = 3.14159265358979323846 * numerator / denominator;
  double sum = 1, term = 1;
  for (int n = 2; n < 32; n += 2) sum += term *= -angle * angle / (n * (n - 1));
  return sum;
}

static constexpr double sin_pi(int numerator, int denominator) {
  return cos_pi(denominator - 2 * numerator, 2 * denominator);
}

}  // namespace fastfeat
