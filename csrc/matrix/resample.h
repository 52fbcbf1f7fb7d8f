// Polyphase resampling. Every dot product is eight interleaved partial sums, added up in a fixed
// order, so the result is the same on every CPU and for any chunking.
//
// A period is `step` inputs, which give `phases` outputs. A tile is kLanes stretches of equally
// many periods, one in each lane, so that all lanes use the same weight at the same time.
#pragma once

#include "matrix/layouts.h"
#include "simd/opaque.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

// Outputs one period apart share each load of a weight.
constexpr int kPeriodsAtOnce = kLanes == 16 ? 5 : 3;
constexpr int kTapGroup = Filter::kTapGroup;

// Rows are padded with zeros to whole groups. Unrolled code leaves those out, for the filters that
// lead to 16 kHz from 24, 32, 44.1 and 48 kHz. Any other filter uses its whole rows.
inline int used_taps(const Filter& filter) {
  int taps = 0;
  for (int phase = 0; phase < filter.phases; ++phase) {
    const float* weights = filter.weights + phase * filter.taps;
    for (int end = filter.taps; end > taps; --end) {
      if (weights[end - 1] != 0) taps = end;
    }
  }
  return taps == 19 || taps == 25 || taps == 34 || taps == 37 ? taps : filter.taps;
}

struct Tile {
  static constexpr int kInputsInCache = 240, kLongestPeriod = 2048;

  explicit Tile(const Filter& filter)
      : usable(filter.step + filter.taps <= kLongestPeriod && filter.phases <= kLongestPeriod),
        periods(kPeriodsAtOnce *
                max(kInputsInCache / kPeriodsAtOnce / max(filter.step, filter.phases), 1)),
        lane_inputs(usable ? (periods * filter.step + filter.taps + 4) / 4 * 4 : 0),
        lane_outputs(usable ? periods * filter.phases : 0),
        taps(usable ? used_taps(filter) : filter.taps) {}

  bool usable;
  int periods, lane_inputs, lane_outputs, taps;
};

inline int64_t resample_scratch_bytes(const Filter& filter) {
  const Tile tile(filter);
  return int64_t(sizeof(Vec)) * (2 * (tile.lane_inputs + tile.lane_outputs) + 1);
}

// out[i] becomes the input sample first + i, or zero where the job has none.
inline void gather_input(const ResampleJob& job, int64_t first, int64_t count, float* out) {
  first -= job.input_start;
  const int64_t begin = min(max<int64_t>(-first, 0), count);
  const int64_t end = max(min(job.input_size - first, count), begin);
  for (int64_t i = 0; i < begin; ++i) out[i] = 0;
  if (job.is_int16) {
    for (int64_t i = begin; i < end; ++i)
      out[i] = static_cast<const int16_t*>(job.input)[first + i];
  } else {
    for (int64_t i = begin; i < end; ++i) out[i] = static_cast<const float*>(job.input)[first + i];
  }
  for (int64_t i = end; i < count; ++i) out[i] = 0;
}

// The outputs from `begin` to `end`, one at a time: for a few of them, or for very long periods.
// As in a tile, an input beyond the first `taps` has no effect, even if it is not finite.
inline void resample_singly(const Filter& filter, int taps, const ResampleJob& job, int64_t begin,
                            int64_t end) {
  typedef float TapVec __attribute__((vector_size(4 * kTapGroup)));
  constexpr int kTapsAtOnce = 32 * kTapGroup;
  float input[kTapsAtOnce];
  for (int64_t t = begin; t < end; ++t) {
    const int64_t period = t / filter.phases, phase = t % filter.phases;
    const float* weights = filter.weights + phase * filter.taps;
    TapVec sums{};
    for (int done = 0; done < filter.taps; done += kTapsAtOnce) {
      const int count = min(filter.taps - done, kTapsAtOnce);
      gather_input(job, period * filter.step + filter.firsts[phase] + done, count, input);
      for (int i = max(taps - done, 0); i < count; ++i) input[i] = 0;
      for (int i = 0; i < count; i += kTapGroup) {
        sums += load<TapVec>(input + i) * load<TapVec>(weights + done + i);
      }
    }
    job.output[t - job.output_start] =
        ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  }
}

// For each period, (s0 + s4) + (s2 + s6), where s_i sums the products of taps i, i + 8 and so on.
// kTaps is 0, or how many taps to take in place of `taps`.
template <int kTaps>
FASTFEAT_INLINE void sum_even_taps(const Vec* input, int64_t step, const float* weights, int taps,
                                   Vec (&totals)[kPeriodsAtOnce]) {
  const Vec* inputs[kPeriodsAtOnce];
  FASTFEAT_UNROLL
  for (int p = 0; p < kPeriodsAtOnce; ++p) inputs[p] = opaque(input + p * step);
  Vec sums[4][kPeriodsAtOnce];
  const auto each_product = [&](int group, auto take) __attribute__((always_inline)) {
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int tap = group + 2 * i;
      if (kTaps && tap >= kTaps) break;
      FASTFEAT_UNROLL
      for (int p = 0; p < kPeriodsAtOnce; ++p) take(sums[i][p], inputs[p][tap] * weights[tap]);
    }
  };
  const auto add = [](Vec& sum, Vec product) { sum = opaque(sum + product); };
  each_product(0, [](Vec& sum, Vec product) { sum = opaque(product); });
  if constexpr (kTaps > 0) {
    FASTFEAT_UNROLL
    for (int group = kTapGroup; group < kTaps; group += kTapGroup) each_product(group, add);
  } else {
    for (int group = kTapGroup; group < taps; group += kTapGroup) each_product(group, add);
  }
  FASTFEAT_UNROLL
  for (int p = 0; p < kPeriodsAtOnce; ++p) {
    totals[p] = (sums[0][p] + sums[2][p]) + (sums[1][p] + sums[3][p]);
  }
}

// Meanwhile it prefetches the `next_bytes` of input that the next tile needs.
template <int kTaps>
FASTFEAT_NOINLINE void filter_lanes(const Filter filter, int periods, const Vec* in, Vec* out,
                                    uintptr_t next_input, int64_t next_bytes) {
  const int64_t step = filter.step, phases = filter.phases;
  const int64_t lines = next_bytes / 64 * kPeriodsAtOnce / (periods * phases) + 1;
  for (int period = 0; period < periods; period += kPeriodsAtOnce) {
    for (int phase = 0; phase < phases; ++phase) {
      for (int64_t line = 0; line < lines; ++line, next_input += 64) prefetch(next_input);
      const Vec* input = in + period * step + (filter.firsts[phase] - filter.firsts[0]);
      const float* weights = filter.weights + phase * filter.taps;
      Vec even[kPeriodsAtOnce], odd[kPeriodsAtOnce];
      sum_even_taps<kTaps>(input, step, weights, filter.taps, even);
      sum_even_taps<kTaps ? kTaps - 1 : 0>(input + 1, step, weights + 1, filter.taps, odd);
      FASTFEAT_UNROLL
      for (int p = 0; p < kPeriodsAtOnce; ++p) {
        // The sums did not start from zero, so the last step is needed to turn -0 into 0.
        out[(period + p) * phases + phase] = (even[p] + odd[p]) + 0.0f;
      }
    }
  }
}

// Computes the tile that starts with `first_period`, and keeps those outputs that the job wants.
inline void resample_tile(const Filter& filter, const Tile& tile, const ResampleJob& job,
                          int64_t first_period, Vec* scratch) {
  Vec* in = scratch;
  Vec* out = in + tile.lane_inputs;
  float* flat = reinterpret_cast<float*>(out + tile.lane_outputs);

  const int lane_step = tile.periods * filter.step;
  const int64_t first_input = first_period * filter.step + filter.firsts[0];
  const int64_t offset = first_input - job.input_start;
  const int64_t span = (kLanes - 1) * lane_step + tile.lane_inputs;
  const bool in_place = !job.is_int16 && offset >= 0 && offset + span <= job.input_size;
  if (!in_place) gather_input(job, first_input, span, flat);
  const float* source = in_place ? static_cast<const float*>(job.input) + offset : flat;
  const float* inputs[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) inputs[lane] = source + lane * lane_step;
  for (int at = 0; at < tile.lane_inputs; at += 4) {
    Vec columns[4];
    load_tile(inputs, at, columns);
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) in[at + i] = columns[i];
  }

  const int64_t width = job.is_int16 ? 2 : 4;
  const uintptr_t next_input = uintptr_t(job.input) + (offset + span) * width;
  const auto apply = tile.taps == 19   ? filter_lanes<19>
                     : tile.taps == 25 ? filter_lanes<25>
                     : tile.taps == 34 ? filter_lanes<34>
                     : tile.taps == 37 ? filter_lanes<37>
                                       : filter_lanes<0>;
  apply(filter, tile.periods, in, out, next_input, kLanes * lane_step * width);

  const int64_t first = first_period * filter.phases - job.output_start;
  const int64_t begin = max<int64_t>(first, 0), past = first + kLanes * tile.lane_outputs;
  const bool all_wanted = first >= 0 && past <= job.output_size;
  float* outputs[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    outputs[lane] = (all_wanted ? job.output + first : flat) + lane * tile.lane_outputs;
  }
  store_rows(out, tile.lane_outputs, outputs);
  if (!all_wanted) {
    const int64_t count = min(past, job.output_size) - begin;
    memcpy(job.output + begin, flat + (begin - first), count * sizeof(float));
  }
}

inline void resample(const Filter& filter, const ResampleJob& job, void* scratch) {
  const Tile tile(filter);
  const int64_t end = job.output_start + job.output_size;
  int64_t next = job.output_start;
  // A whole tile takes about as long as one lane's outputs do singly.
  while (tile.usable && end - next > tile.lane_outputs) {
    const int64_t period = next / filter.phases;
    resample_tile(filter, tile, job, period, static_cast<Vec*>(scratch));
    next = (period + kLanes * tile.periods) * filter.phases;
  }
  resample_singly(filter, tile.taps, job, next, end);
}

}  // namespace fastfeat::FASTFEAT_ISA
