// Polyphase resampling. Every dot product is eight interleaved partial sums, whatever the lane
// count, so the result is the same on every CPU and for any chunking.
#pragma once

#include "matrix/layouts.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

typedef float TapVec __attribute__((vector_size(4 * Filter::kTapGroup)));

template <class LoadInput>
FASTFEAT_INLINE float dot(const float* weights, int taps, LoadInput input) {
  TapVec sums{};
  for (int i = 0; i < taps; i += Filter::kTapGroup) sums += input(i) * load<TapVec>(weights + i);
  const float* halves = reinterpret_cast<const float*>(&sums);
  const Quad folded = load<Quad>(halves) + load<Quad>(halves + 4);
  return (folded[0] + folded[2]) + (folded[1] + folded[3]);
}

inline void resample(const Filter& filter, const ResampleJob& job) {
  const int taps = filter.taps;
  int64_t origin = job.output_start / filter.phases * filter.step - job.input_start;
  int64_t phase = job.output_start % filter.phases;
  for (int64_t t = 0; t < job.output_size; ++t) {
    const int64_t first = origin + filter.firsts[phase];
    const float* weights = filter.weights + phase * taps;
    if (first >= 0 && first + taps <= job.input_size) {
      const float* input = job.input + first;
      job.output[t] = dot(weights, taps, [&](int i) { return load<TapVec>(input + i); });
    } else {
      job.output[t] = dot(weights, taps, [&](int i) {
        TapVec group{};
        for (int j = 0; j < Filter::kTapGroup; ++j) {
          const int64_t at = first + i + j;
          if (at >= 0 && at < job.input_size) group[j] = job.input[at];
        }
        return group;
      });
    }
    if (++phase == filter.phases) {
      phase = 0;
      origin += filter.step;
    }
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
