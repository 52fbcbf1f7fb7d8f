// Mel binning, the log and the DCT. The filterbank and the liftered DCT are both just matrices.
#pragma once

#include "features/plan.h"
#include "simd/math.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr int kGroup = SparseMatrix::kGroup, kStrip = StripMatrix::kStrip;

constexpr int round_up(int rows, int unit) { return (rows + unit - 1) / unit * unit; }

// Stores finish(start(sum)) for each row. A group is finished only after the next one's sums, so
// that its arithmetic runs while they wait for memory.
// Returns the total of the sums, which is finite only if they all are.
template <class Start, class Finish>
FASTFEAT_NOINLINE Vec multiply(const SparseMatrix& matrix, const Vec* __restrict in,
                               Vec* __restrict out, Start start, Finish finish) {
  const float* values = reinterpret_cast<const float*>(in);
  const SparseMatrix::Term* term = matrix.terms;
  const auto product = [&](int i) {
    return *reinterpret_cast<const Vec*>(values + term[i].offset) * term[i].weight;
  };
  Vec total{};
  decltype(start(total)) started[kGroup] = {};
  const auto finish_group = [&] {
    FASTFEAT_UNROLL
    for (int i = 0; i < kGroup; ++i) *out++ = finish(started[i]);
  };
  const int groups = round_up(matrix.rows, kGroup) / kGroup;
  for (int group = 0; group < groups; ++group) {
    Vec sums[kGroup] = {};
    for (int left = matrix.lengths[group]; left > 0; --left, term += kGroup) {
      FASTFEAT_UNROLL
      for (int i = 0; i < kGroup; ++i) sums[i] += product(i);
    }
    if (group > 0) finish_group();
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    FASTFEAT_UNROLL
    for (int i = 0; i < kGroup; ++i) started[i] = start(sums[i]);
  }
  finish_group();
  return total;
}

inline void multiply(const StripMatrix& matrix, const Vec* __restrict in, Vec* __restrict out) {
  const float* weights = matrix.weights;
  for (int row = 0; row < matrix.rows; row += kStrip) {
    Vec sums[kStrip] = {};
    for (int column = 0; column < matrix.columns; ++column, weights += kStrip) {
      FASTFEAT_UNROLL
      for (int i = 0; i < kStrip; ++i) sums[i] += in[column] * weights[i];
    }
    FASTFEAT_UNROLL
    for (int i = 0; i < kStrip; ++i) out[row + i] = sums[i];
  }
}

inline Vec log_filterbank(const Plan& plan, const Vec* spectrum, Vec* bands) {
  const Log how = plan.log;
  const auto keep = [](Vec x) { return x; };
  if (!how.enabled) return multiply(plan.filterbank, spectrum, bands, keep, keep);
  const auto scaled = [=](LogParts parts) { return how.scale * finish_log(parts) + how.offset; };
  if (how.add == 0 && how.threshold == how.floor) {
    const auto floored = [=](Vec x) { return start_log(max(x, splat(how.floor))); };
    const auto unscaled = [](LogParts parts) { return finish_log(parts); };
    return how.scale == 1 && how.offset == 0
               ? multiply(plan.filterbank, spectrum, bands, floored, unscaled)
               : multiply(plan.filterbank, spectrum, bands, floored, scaled);
  }
  const auto shifted = [=](Vec x) {
    return start_log(x + how.add < how.threshold ? splat(how.floor) : x + how.add);
  };
  return multiply(plan.filterbank, spectrum, bands, shifted, scaled);
}

}  // namespace fastfeat::FASTFEAT_ISA
