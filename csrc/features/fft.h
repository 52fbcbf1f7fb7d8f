// The split-radix FFT of real frames, in place. Bins are left out of order (see Fft::slots).
#pragma once

#include "features/fixed_fft.h"

namespace fastfeat::FASTFEAT_ISA {

// A complex transform of any size. With `kPower` false it keeps both parts of every bin.
template <bool kPower>
void complex_fft(Span z, int size, Roots roots, Complex* pairs) {
  switch (size) {
    case 1:
      return fixed_fft<1, kPower>(z);
    case 2:
      return fixed_fft<2, kPower>(z);
    case 3:
      return fixed_fft<3, kPower>(z);
    case 4:
      return fixed_fft<4, kPower>(z);
    case 5:
      return fixed_fft<5, kPower>(z);
    case 6:
      return fixed_fft<6, kPower>(z);
    case 7:
      return fixed_fft<7, kPower>(z);
    case 8:
      return fixed_fft<8, kPower>(z);
    case 10:
      return fixed_fft<10, kPower>(z);
    case 15:
      return fixed_fft<15, kPower>(z);
    case 16:
      return fixed_fft<16, kPower>(z);
    case 25:
      return fixed_fft<25, kPower>(z);
    case 32:
      return fixed_fft<32, kPower>(z);
    case 49:
      return fixed_fft<49, kPower>(z);
    case 64:
      return fixed_fft<64, kPower>(z);
    case 128:
      return fixed_fft<128, kPower>(z);
  }
  if (size % 4 == 0) {
    split_radix_pass(z, size / 4, roots);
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

// Finishes a real transform. `x` holds its first pass if 4 divides its size, else its input.
inline void finish_real_fft(const Fft& fft, Vec* x) {
  const bool power = fft.spectrum != Spectrum::kComplex;
  const auto transform = power ? complex_fft<true> : complex_fft<false>;
  Vec* const spare = x + fft.size;
  Roots roots{fft.roots, 1};
  int size = fft.size;
  while (size % 4 == 0) {
    const Span odd{x + size / 2, x + size / 4 * 3};
    transform(odd, size / 4, roots.every(4), reinterpret_cast<Complex*>(spare));
    size /= 2;
    roots = roots.every(2);
    if (power && size == 256) return fixed_real_power<256>(x);
    if (power && size == 128) return fixed_real_power<128>(x);
    if (size % 4 == 0) real_pass(x, size / 4, roots);
  }
  // What cannot be halved any further goes through a complex transform.
  memset(spare, 0, size * sizeof(Vec));
  transform({x, spare}, size, roots, reinterpret_cast<Complex*>(spare + size));
}

}  // namespace fastfeat::FASTFEAT_ISA
