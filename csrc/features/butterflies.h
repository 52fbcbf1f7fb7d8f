// The passes of a decimation-in-frequency FFT. Each splits one transform into smaller ones.
#pragma once

#include "features/plan.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

struct Complex {
  Vec re, im;
};

FASTFEAT_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
FASTFEAT_INLINE Complex operator-(Complex a, Complex b) {
  return {subtract(a.re, b.re), subtract(a.im, b.im)};
}
FASTFEAT_INLINE Complex operator*(Complex z, float x) { return {z.re * x, z.im * x}; }
FASTFEAT_INLINE Complex operator*(Complex z, Root w) {
  return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}
FASTFEAT_INLINE Complex minus_i(Complex a, Complex b) { return {a.re + b.im, a.im - b.re}; }
FASTFEAT_INLINE Complex plus_i(Complex a, Complex b) { return {a.re - b.im, a.im + b.re}; }

// Complex values, as an array of real parts and one of imaginary parts.
struct Span {
  Vec* re;
  Vec* im;

  FASTFEAT_INLINE Complex operator[](int64_t i) const { return {re[i], im[i]}; }
  FASTFEAT_INLINE Span operator+(int64_t i) const { return {re + i, im + i}; }
  FASTFEAT_INLINE void set(int64_t i, Complex z) const {
    re[i] = z.re;
    im[i] = z.im;
  }
};

// The roots of unity of one transform, within the table of the whole one.
struct Roots {
  const Root* table;
  int64_t stride;

  FASTFEAT_INLINE Root operator[](int64_t k) const { return table[k * stride]; }
  FASTFEAT_INLINE Roots every(int step) const { return {table, stride * step}; }

  // For the transform of `size`. Where the compiler knows the root, it saves the work that gives
  // the same bits anyway: a product by 1, or the second of two equal ones.
  FASTFEAT_INLINE Complex rotate(Complex z, int64_t k, int64_t size) const {
    if (__builtin_constant_p(k) && k == 0) return z;
    if (__builtin_constant_p(k) && __builtin_constant_p(size) && 8 * k % (2 * size) == size) {
      z = z * 0.707106769f;
      if (8 * k == size) return {z.re + z.im, z.im - z.re};
      return {z.im - z.re, -z.re - z.im};
    }
    return z * (*this)[k];
  }
};

// Calls step(0) to step(count - 1), with the first apart because its twiddles are trivial.
template <bool kUnroll, class Step>
FASTFEAT_INLINE void for_each_butterfly(int count, Step step) {
  step(0);
  if constexpr (kUnroll) {
    FASTFEAT_UNROLL
    for (int64_t n = 1; n < count; ++n) step(n);
  } else {
    _Pragma("GCC unroll 1") for (int64_t n = 1; n < count; ++n) step(n);
  }
}

#define FASTFEAT_STEP(n) [&](int64_t n) __attribute__((always_inline))

// Real input of size 4q: the first half becomes a real problem for the even bins, and the last
// two quarters a complex one for bins 4k + 1. Bins 4k + 3 are their mirror images.
// Takes x[n] + x[n + 2q], x[n + q] + x[n + 3q], x[n] - x[n + 2q] and x[n + 3q] - x[n + q].
FASTFEAT_INLINE void real_butterfly(Vec even0, Vec even1, Complex odd, Vec* out, int64_t n,
                                    int64_t q, Roots roots) {
  odd = roots.rotate(odd, n, 4 * q);
  out[n] = even0;
  out[n + q] = even1;
  out[n + 2 * q] = odd.re;
  out[n + 3 * q] = odd.im;
}

inline void real_pass(Vec* x, int q, Roots roots) {
  for_each_butterfly<false>(
      q, FASTFEAT_STEP(n) {
        const Vec a = x[n], b = x[n + q], c = x[n + 2 * q], d = x[n + 3 * q];
        real_butterfly(a + c, b + d, {subtract(a, c), subtract(d, b)}, x, n, q, roots);
      });
}

// Size 4q: the first half is for the even bins, the quarters for bins 4k + 1 and 4k + 3.
FASTFEAT_INLINE void split_radix_pass(Span z, int q, Roots roots) {
  for_each_butterfly<false>(
      q, FASTFEAT_STEP(n) {
        const Complex a = z[n], b = z[n + q], c = z[n + 2 * q], d = z[n + 3 * q];
        z.set(n, a + c);
        const Complex front = a - c;
        z.set(n + q, b + d);
        const Complex back = b - d;
        z.set(n + 2 * q, roots.rotate(minus_i(front, back), n, 4 * q));
        z.set(n + 3 * q, roots.rotate(plus_i(front, back), 3 * n, 4 * q));
      });
}

template <bool kUnroll>
FASTFEAT_INLINE void radix2_pass(Span in, Span out, int half, Roots roots) {
  for_each_butterfly<kUnroll>(
      half, FASTFEAT_STEP(n) {
        const Complex a = in[n], b = in[n + half];
        out.set(n, a + b);
        out.set(n + half, roots.rotate(a - b, n, 2 * half));
      });
}

// Size radix * part, for an odd radix: part j is for the bins radix * k + j.
// `pairs` is room for `radix` values; a constant radix keeps them in registers.
FASTFEAT_INLINE void odd_radix_pass(Span in, Span out, int radix, int64_t part, Roots roots,
                                    Complex* pairs) {
  const int half = radix / 2;
  const int64_t size = radix * part;
  const Roots circle = roots.every(int(part));
  Complex *sums = pairs, *differences = pairs + half;
  for_each_butterfly<false>(
      int(part), FASTFEAT_STEP(n) {
        const Complex first = in[n];
        Complex total = first;
        _Pragma("GCC unroll 2") for (int m = 0; m < half; ++m) {
          const Complex a = in[n + (m + 1) * part], b = in[n + (radix - m - 1) * part];
          sums[m] = a + b;
          differences[m] = a - b;
          total = total + sums[m];
        }
        out.set(n, total);
        _Pragma("GCC unroll 2") for (int j = 1; j <= half; ++j) {
          Complex cosines = first + sums[0] * circle[j].re, sines = differences[0] * circle[j].im;
          for (int m = 1, turn = j; m < half; ++m) {
            turn += turn + j < radix ? j : j - radix;
            cosines = cosines + sums[m] * circle[turn].re;
            sines = sines + differences[m] * circle[turn].im;
          }
          out.set(n + j * part, roots.rotate(plus_i(cosines, sines), j * n, size));
          out.set(n + (radix - j) * part,
                  roots.rotate(minus_i(cosines, sines), (radix - j) * n, size));
        }
      });
}

}  // namespace fastfeat::FASTFEAT_ISA
