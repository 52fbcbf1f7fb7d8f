// Mel binning, the log and the DCT. The filterbank and the liftered DCT are both just matrices.
#pragma once

#include "features/plan.h"
#include "simd/math.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr int kGroup = SparseMatrix::kGroup;

constexpr int padded_rows(int rows) { return (rows + kGroup - 1) / kGroup * kGroup; }

// Returns the sum of the results, which is finite only if they all are.
FASTFEAT_NOINLINE inline Vec multiply(const SparseMatrix& matrix, const Vec* __restrict in,
                                      Vec* __restrict out) {
  const float* values = reinterpret_cast<const float*>(in);
  const SparseMatrix::Term* term = matrix.terms;
  const int* length = matrix.lengths;
  Vec total{};
  for (const Vec* end = out + matrix.rows; out < end; out += kGroup) {
    Vec sums[kGroup] = {};
    for (int left = *length++; left > 0; --left, term += kGroup) {
      FASTFEAT_UNROLL
      for (int i = 0; i < kGroup; ++i) {
        sums[i] += *reinterpret_cast<const Vec*>(values + term[i].offset) * term[i].weight;
      }
    }
    FASTFEAT_UNROLL
    for (int i = 0; i < kGroup; ++i) out[i] = sums[i];
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  return total;
}

inline void take_log(const Log how, Vec* bands, int count) {
  const Vec floor = splat(how.floor);
  if (how.add == 0 && how.threshold == how.floor && how.scale == 1 && how.offset == 0) {
    for (int i = 0; i < count; ++i) bands[i] = log(max(bands[i], floor));
    return;
  }
  for (int i = 0; i < count; ++i) {
    const Vec band = bands[i] + how.add;
    bands[i] = how.scale * log(band < how.threshold ? floor : band) + how.offset;
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
