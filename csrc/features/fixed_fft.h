// Transforms whose size is a constant. They do the operations of butterflies.h's passes, in an
// order that suits the CPU.
//
// Most CPUs store one vector a cycle while they do four operations, and a pass stores one for every
// three. So a loop takes a column: as many evenly spaced points as the registers hold, through all
// the passes that need only those points.
#pragma once

#include "cosine.h"
#include "features/butterflies.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr int kComplexColumn = kLanes == 16 ? 16 : 8, kRealColumn = 2 * kComplexColumn;
// Transforms up to this size are unrolled into straight-line code.
constexpr int kLeafSize = 16;

// The values of the plan's table, for the compiler to see.
template <int kSize>
struct RootTable {
  constexpr RootTable() : values() {
    const auto rounded = [](double x) { return x < 1e-14 && x > -1e-14 ? 0 : float(x); };
    for (int k = 0; k < kSize; ++k) {
      const int turn = 2 * k <= kSize ? k : kSize - k;
      const double sine = sin_pi(2 * turn, kSize);
      values[k] = {rounded(cos_pi(2 * turn, kSize)), rounded(turn == k ? -sine : sine)};
    }
  }
  Root values[kSize];
};

template <int kSize>
constexpr RootTable<kSize> kRootTable;

template <int kSize>
constexpr Roots kRoots{kRootTable<kSize>.values, 1};

// Evenly spaced points of a transform.
struct Column {
  Span first;
  int64_t step;

  FASTFEAT_INLINE Complex operator[](int i) const { return first[i * step]; }
  FASTFEAT_INLINE Column operator+(int i) const { return {first + i * step, step}; }
};

template <int kSize, int kPoints, class Points>
FASTFEAT_INLINE void complex_column(const Points& in, Column out, int64_t n);

// A column's points in one part of a transform. They stay in registers if there are enough for
// another pass, and otherwise go straight to their places.
template <int kSize, int kPoints>
struct ComplexPart {
  Column out;
  Complex points[kPoints];

  FASTFEAT_INLINE explicit ComplexPart(Column place) : out(place) {}

  FASTFEAT_INLINE void set(int i, Complex value) {
    if constexpr (kPoints < 4) out.first.set(i * out.step, value);
    if constexpr (kPoints >= 4) points[i] = value;
  }

  FASTFEAT_INLINE void finish(int64_t n) const {
    if constexpr (kPoints >= 4) complex_column<kSize, kPoints>(points, out, n);
  }
};

// Column n holds the points n + i * kSize / kPoints.
template <int kSize, int kPoints, class Points>
FASTFEAT_INLINE void complex_column(const Points& in, Column out, int64_t n) {
  constexpr int kQuarter = kPoints / 4;
  ComplexPart<kSize / 2, 2 * kQuarter> even(out);
  ComplexPart<kSize / 4, kQuarter> first(out + 2 * kQuarter), third(out + 3 * kQuarter);
  FASTFEAT_UNROLL
  for (int i = 0; i < kQuarter; ++i) {
    const int64_t at = n + i * (kSize / kPoints);
    const Complex a = in[i], c = in[i + 2 * kQuarter];
    even.set(i, a + c);
    const Complex front = a - c, b = in[i + kQuarter], d = in[i + 3 * kQuarter];
    even.set(i + kQuarter, b + d);
    const Complex back = b - d;
    first.set(i, kRoots<kSize>.rotate(minus_i(front, back), at, kSize));
    third.set(i, kRoots<kSize>.rotate(plus_i(front, back), 3 * at, kSize));
  }
  third.finish(n);
  first.finish(n);
  even.finish(n);
}

template <int kSize, int kPoints>
FASTFEAT_INLINE void real_column(const Vec* in, int64_t in_step, Vec* out, int64_t n) {
  constexpr int kQuarter = kPoints / 4, kStep = kSize / kPoints;
  Vec even[2 * kQuarter];
  ComplexPart<kSize / 4, kQuarter> odd({{out + kSize / 2, out + kSize / 4 * 3}, kStep});
  FASTFEAT_UNROLL
  for (int i = 0; i < kQuarter; ++i) {
    const auto quarter = [&](int j) { return in[(i + j * kQuarter) * in_step]; };
    const Vec a = quarter(0), b = quarter(1), c = quarter(2), d = quarter(3);
    even[i] = a + c;
    even[i + kQuarter] = b + d;
    odd.set(i, kRoots<kSize>.rotate({subtract(a, c), subtract(d, b)}, n + i * kStep, kSize));
  }
  odd.finish(n);
  if constexpr (kPoints > 4) {
    real_column<kSize / 2, kPoints / 2>(even, 1, out, n);
  } else {
    out[0] = even[0];
    out[kStep] = even[1];
  }
}

constexpr int radix_of(int size) {
  return size % 2 == 0 ? 2 : size % 3 == 0 ? 3 : size % 5 == 0 ? 5 : 7;
}

// With `kPower`, each bin's power replaces its real part while it is still in a register.
template <int kSize, bool kPower>
FASTFEAT_INLINE void inline_fft(Span in, Span out);

template <int kSize, bool kPower>
FASTFEAT_NOINLINE void fixed_fft(Span z) {
  inline_fft<kSize, kPower>(z, z);
}

template <int kSize, bool kPower, bool kInline>
FASTFEAT_INLINE void part_fft(Span in, Span out) {
  if constexpr (kInline || kSize <= 5) inline_fft<kSize, kPower>(in, out);
  if constexpr (!kInline && kSize > 5) fixed_fft<kSize, kPower>(out);
}

// Transforms the parts that columns of kPoints have left.
template <int kSize, int kPoints, bool kPower, bool kInline>
FASTFEAT_INLINE void finish_parts(Span in, Span out) {
  if constexpr (kPoints < 4) {
    part_fft<kSize, kPower, kInline>(in, out);
  } else {
    constexpr int kQuarter = kSize / 4;
    finish_parts<kQuarter, kPoints / 4, kPower, kInline>(in + 3 * kQuarter, out + 3 * kQuarter);
    finish_parts<kQuarter, kPoints / 4, kPower, kInline>(in + 2 * kQuarter, out + 2 * kQuarter);
    finish_parts<2 * kQuarter, kPoints / 2, kPower, kInline>(in, out);
  }
}

template <int kSize, bool kPower>
FASTFEAT_INLINE void inline_fft(Span in, Span out) {
  constexpr bool kIsLeaf = kSize <= kLeafSize;
  Vec re[kSize], im[kSize];
  const Span parts = kIsLeaf ? Span{re, im} : out;
  if constexpr (kSize == 1) {
    if constexpr (kPower) out.re[0] = in.re[0] * in.re[0] + in.im[0] * in.im[0];
    if constexpr (!kPower) out.set(0, in[0]);
  } else if constexpr (kSize % 4 == 0) {
    constexpr int kPoints = kSize < kComplexColumn ? kSize : kComplexColumn,
                  kStep = kSize / kPoints;
    for_each_butterfly<kStep <= 4>(
        kStep, FASTFEAT_STEP(n) {
          complex_column<kSize, kPoints>(Column{in + n, kStep}, {parts + n, kStep}, n);
        });
    finish_parts<kSize, kPoints, kPower, kIsLeaf>(parts, out);
  } else {
    constexpr int kRadix = radix_of(kSize), kPart = kSize / kRadix;
    if constexpr (kRadix == 2) {
      radix2_pass<true>(in, parts, kPart, kRoots<kSize>);
    } else {
      Complex pairs[kRadix];
      odd_radix_pass(in, parts, kRadix, kPart, kRoots<kSize>, pairs);
    }
    FASTFEAT_UNROLL
    for (int j = 0; j < kRadix; ++j) {
      part_fft<kPart, kPower, kIsLeaf>(parts + j * kPart, out + j * kPart);
    }
  }
}

template <int kSize, bool kPower>
FASTFEAT_INLINE void inline_real_fft(const Vec* in, Vec* out);

template <int kSize, int kPoints, bool kPower, bool kInline>
FASTFEAT_INLINE void finish_real_parts(Vec* in, Vec* out) {
  if constexpr (kPoints < 4) {
    inline_real_fft<kSize, kPower>(in, out);
  } else {
    const auto odd_bins = [](Vec* x) { return Span{x + kSize / 2, x + kSize / 4 * 3}; };
    finish_parts<kSize / 4, kPoints / 4, kPower, kInline>(odd_bins(in), odd_bins(out));
    finish_real_parts<kSize / 2, kPoints / 2, kPower, kInline>(in, out);
  }
}

// Of real values, whose number is a power of two.
template <int kSize, bool kPower>
FASTFEAT_INLINE void inline_real_fft(const Vec* in, Vec* out) {
  if constexpr (kSize == 2) {
    const Vec sum = in[0] + in[1], difference = in[0] - in[1];
    out[0] = kPower ? sum * sum : sum;
    out[1] = kPower ? difference * difference : difference;
  } else {
    constexpr bool kIsLeaf = kSize <= 2 * kLeafSize;
    constexpr int kPoints = kSize < kRealColumn ? kSize : kRealColumn, kStep = kSize / kPoints;
    Vec own[kSize];
    Vec* const parts = kIsLeaf ? own : out;
    for_each_butterfly<kIsLeaf>(
        kStep, FASTFEAT_STEP(n) { real_column<kSize, kPoints>(in + n, kStep, parts + n, n); });
    finish_real_parts<kSize, kPoints, kPower, kIsLeaf>(parts, out);
  }
}

template <int kSize>
FASTFEAT_NOINLINE void fixed_real_power(Vec* x) {
  inline_real_fft<kSize, true>(x, x);
}

}  // namespace fastfeat::FASTFEAT_ISA
