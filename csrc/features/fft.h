// The split-radix FFT of real frames, in place. Bins are left out of order (see Fft::slots), and
// each one's power replaces its real part while it is still in a register.
#pragma once

#include "features/butterflies.h"

namespace fastfeat::FASTFEAT_ISA {

// Transforms up to this size are unrolled into straight-line code.
constexpr int kLeafSize = 16;

constexpr int radix_of(int size) {
  return size % 2 == 0 ? 2 : size % 3 == 0 ? 3 : size % 5 == 0 ? 5 : 7;
}

// One pass of a transform whose size is a constant, then the transform of each of its parts.
template <int kSize, bool kPower, template <int, bool> class Part>
FASTFEAT_INLINE void split(Span in, Span z, Roots roots) {
  constexpr bool kUnroll = kSize <= kLeafSize;
  if constexpr (kSize % 4 == 0) {
    split_radix_pass<kUnroll>(in, z, kSize / 4, roots);
    Part<kSize / 4, kPower>::transform(z + kSize / 4 * 3, roots.every(4));
    Part<kSize / 4, kPower>::transform(z + kSize / 2, roots.every(4));
    Part<kSize / 2, kPower>::transform(z, roots.every(2));
  } else {
    constexpr int kRadix = radix_of(kSize), kPart = kSize / kRadix;
    if constexpr (kRadix == 2) {
      radix2_pass<kUnroll>(in, z, kPart, roots);
    } else {
      Complex pairs[kRadix];
      odd_radix_pass(in, z, kRadix, kPart, roots, pairs);
    }
    FASTFEAT_UNROLL
    for (int j = 0; j < kRadix; ++j) {
      Part<kPart, kPower>::transform(z + j * kPart, roots.every(kRadix));
    }
  }
}

template <int kSize, bool kPower>
struct InRegisters {
  static FASTFEAT_INLINE void transform(Span z, Roots roots) {
    if constexpr (kSize > 1) {
      split<kSize, kPower, InRegisters>(z, z, roots);
    } else if constexpr (kPower) {
      z.re[0] = z.re[0] * z.re[0] + z.im[0] * z.im[0];
    }
  }
};

template <int kSize, bool kPower>
struct InMemory {
  static FASTFEAT_NOINLINE void transform(Span z, Roots roots) {
    if constexpr (kSize > kLeafSize) {
      split<kSize, kPower, InMemory>(z, z, roots);
    } else {
      Vec re[kSize], im[kSize];
      split<kSize, kPower, InRegisters>(z, {re, im}, roots);
      FASTFEAT_UNROLL
      for (int i = 0; i < kSize; ++i) {
        z.re[i] = re[i];
        if constexpr (!kPower) z.im[i] = im[i];
      }
    }
  }
};

// A complex transform of any size. With `kPower` false it keeps both parts of every bin.
template <bool kPower>
void complex_fft(Span z, int size, Roots roots, Complex* pairs) {
  switch (size) {
    case 1:
      return InRegisters<1, kPower>::transform(z, roots);
    case 2:
      return InMemory<2, kPower>::transform(z, roots);
    case 3:
      return InMemory<3, kPower>::transform(z, roots);
    case 4:
      return InMemory<4, kPower>::transform(z, roots);
    case 5:
      return InMemory<5, kPower>::transform(z, roots);
    case 7:
      return InMemory<7, kPower>::transform(z, roots);
    case 8:
      return InMemory<8, kPower>::transform(z, roots);
    case 15:
      return InMemory<15, kPower>::transform(z, roots);
    case 16:
      return InMemory<16, kPower>::transform(z, roots);
    case 25:
      return InMemory<25, kPower>::transform(z, roots);
    case 32:
      return InMemory<32, kPower>::transform(z, roots);
    case 49:
      return InMemory<49, kPower>::transform(z, roots);
    case 64:
      return InMemory<64, kPower>::transform(z, roots);
    case 128:
      return InMemory<128, kPower>::transform(z, roots);
  }
  if (size % 4 == 0) {
    split_radix_pass<false>(z, z, size / 4, roots);
    complex_fft<kPower>(z + size / 4 * 3, size / 4, roots.every(4), pairs);
    complex_fft<kPower>(z + size / 2, size / 4, roots.every(4), pairs);
    return complex_fft<kPower>(z, size / 2, roots.every(2), pairs);
  }
  const int radix = smallest_factor(size), part = size / radix;
  if (radix == 2) {
    radix2_pass<false>(z, z, part, roots);
  } else if (radix == 3) {
    Complex in_registers[3];
    odd_radix_pass(z, z, 3, part, roots, in_registers);
  } else {
    odd_radix_pass(z, z, radix, part, roots, pairs);
  }
  for (int j = 0; j < radix; ++j)
    complex_fft<kPower>(z + j * part, part, roots.every(radix), pairs);
}

template <int kSize>
FASTFEAT_INLINE void real_leaf_in_registers(const Vec* in, Vec* x, Roots roots) {
  if constexpr (kSize == 2) {
    const Vec sum = in[0] + in[1], difference = in[0] - in[1];
    x[0] = sum * sum;
    x[1] = difference * difference;
  } else {
    real_pass<true>(in, x, kSize / 4, roots);
    InRegisters<kSize / 4, true>::transform({x + kSize / 2, x + kSize / 4 * 3}, roots.every(4));
    real_leaf_in_registers<kSize / 2>(x, x, roots.every(2));
  }
}

// Finishes a real transform. `x` holds its first pass if 4 divides its size, else its input.
inline void finish_real_fft(const Fft& fft, Vec* x) {
  const bool power = fft.spectrum != Spectrum::kComplex;
  const auto transform = power ? complex_fft<true> : complex_fft<false>;
  Vec* const spare = x + fft.size;
  Roots roots{fft.roots, 1};
  int size = fft.size;
  bool one_pass_ahead = false;
  while (size % 4 == 0) {
    const Span odd{x + size / 2, x + size / 4 * 3};
    transform(odd, size / 4, roots.every(4), reinterpret_cast<Complex*>(spare));
    size /= 2;
    roots = roots.every(2);
    if (size == kLeafSize && power) {
      Vec leaf[kLeafSize];
      real_leaf_in_registers<kLeafSize>(x, leaf, roots);
      memcpy(x, leaf, sizeof(Vec) * (kLeafSize / 4 * 3));
      return;
    }
    if (one_pass_ahead) {
      one_pass_ahead = false;
    } else if (size % 8 == 0 && size != 2 * kLeafSize) {
      double_real_pass(x, size / 8, roots);
      one_pass_ahead = true;
    } else if (size % 4 == 0) {
      real_pass<false>(x, x, size / 4, roots);
    }
  }
  // What cannot be halved any further goes through a complex transform.
  memset(spare, 0, size * sizeof(Vec));
  transform({x, spare}, size, roots, reinterpret_cast<Complex*>(spare + size));
}

}  // namespace fastfeat::FASTFEAT_ISA
