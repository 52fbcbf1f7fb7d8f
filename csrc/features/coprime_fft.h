// The power spectrum at sizes that are 16 times an odd number, such as Whisper's 400.
//
// The two factors are coprime, so with the samples in the right order no twiddles come between
// their transforms (Good and Thomas). The signal is 16 rows of `odd` values. First each column gets
// a real transform, in place, and then each pair of rows a complex one.
#pragma once

#include "features/fft.h"
#include "features/lookahead.h"

namespace fastfeat::FASTFEAT_ISA {

// The terms say where each column's samples lie, in order, and their weights in the window.
inline FASTFEAT_NOINLINE void transform_columns(const SparseMatrix::Term* terms, int64_t odd,
                                                Lookahead ahead, Vec* x) {
  const float* samples = reinterpret_cast<const float*>(x);
  for (int64_t column = 0; column < odd; ++column, terms += kCoprimeRows) {
    Vec values[kCoprimeRows];
    FASTFEAT_UNROLL
    for (int i = 0; i < kCoprimeRows; ++i) {
      if (i % Lookahead::kSamplesInAStep == 0) ahead.step();
      values[i] = *reinterpret_cast<const Vec*>(samples + terms[i].offset) * terms[i].weight;
    }
    inline_real_fft<kCoprimeRows, false>(values, values);
    Vec* out = x + column;
    FASTFEAT_UNROLL
    for (int i = 0; i < kCoprimeRows; ++i, out += odd) *out = values[i];
  }
}

inline void coprime_power(const Fft& fft, Lookahead ahead, Vec* x) {
  const int odd = fft.size / kCoprimeRows;
  const Roots roots{fft.roots, kCoprimeRows};
  Complex* const pairs = reinterpret_cast<Complex*>(x + fft.size);
  transform_columns(fft.column_terms, odd, ahead, x);
  // Rows 8 to 11 have their imaginary parts four rows on, 4 and 5 two, and 2 one.
  for (int rows = 4; rows > 0; rows /= 2) {
    for (int row = 2 * rows; row < 3 * rows; ++row) {
      complex_fft<true>({x + row * odd, x + (row + rows) * odd}, odd, roots, pairs);
    }
  }
  // Rows 0 and 1 are real. They share a transform, and its symmetry tells them apart.
  const Span both{x, x + odd};
  complex_fft<false>(both, odd, roots, pairs);
  for (int bin = 0; bin <= odd / 2; ++bin) {
    const int slot = fft.row_slots[bin];
    const Complex z = both[slot], mirror = both[fft.row_slots[bin ? odd - bin : 0]];
    const Complex sum = z + mirror, difference = z - mirror;
    both.re[slot] = (sum.re * sum.re + difference.im * difference.im) * 0.25f;
    both.im[slot] = (difference.re * difference.re + sum.im * sum.im) * 0.25f;
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
