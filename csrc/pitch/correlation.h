// The NCCF of kLanes frames, one in each lane, and from it the cost of each state.
#pragma once

#include "pitch/pitch_plan.h"
#include "simd/opaque.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr int kLagsAtOnce = kLanes == 16 ? 15 : 11;  // Kaldi has 75 lags.

struct CorrelationScratch {
  // Lags are computed in whole groups, which read past the frame's end.
  static int length(const CorrelationPlan& plan) { return (plan.span() + kLagsAtOnce + 4) / 4 * 4; }

  static int64_t vectors(const TrackerPlan& plan) {
    return 6 * length(plan.correlation) + plan.search.padded;
  }

  CorrelationScratch(const TrackerPlan& plan, Vec* memory)
      : size(length(plan.correlation)),
        rows(reinterpret_cast<float*>(memory)),
        frames(memory + size),
        heads(frames + size),
        tails(heads + size),
        ballasted(tails + size),
        plain(ballasted + size),
        costs(plain + size) {}

  int size;
  float* rows;
  Vec *frames, *heads, *tails, *ballasted, *plain, *costs;
};

// Fills `size` values: the pre-emphasised frame, with zeros wherever the signal has no sample.
inline void cut_frame(const CorrelationPlan& plan, const ForwardJob& job, int64_t frame, int size,
                      float* row) {
  const int64_t start = plan.offset + frame * plan.shift;
  const int begin = int(min<int64_t>(max<int64_t>(-start, 0), plan.span()));
  const int end = int(max<int64_t>(min<int64_t>(job.signal_size - start, plan.span()), begin));
  memset(row, 0, size * sizeof(float));
  if (begin == end) return;
  const float* samples = job.signal + (start + begin);
  if (plan.preemphasis == 0) {
    memcpy(row + begin, samples, (end - begin) * sizeof(float));
    return;
  }
  for (int i = 0; i < end - begin; ++i) {
    row[begin + i] = samples[i] - plan.preemphasis * samples[max(i - 1, 0)];
  }
}

inline void load_frames(const CorrelationPlan& plan, const ForwardJob& job, int64_t first_frame,
                        const CorrelationScratch& scratch) {
  float* rows[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    rows[lane] = scratch.rows + lane * scratch.size;
    cut_frame(plan, job, first_frame + lane, scratch.size, rows[lane]);
  }
  for (int at = 0; at < scratch.size; at += 4) {
    load_tile(rows, at, reinterpret_cast<Vec(&)[4]>(scratch.frames[at]));
  }
}

// The mean is the window's. Measured from the first sample, a constant frame's is exact.
inline void remove_mean(const CorrelationPlan& plan, Vec* x) {
  Vec sum{};
  for (int i = 0; i < plan.window; ++i) sum += x[i] - x[0];
  const Vec mean = x[0] + sum / float(plan.window);
  for (int i = 0; i < plan.span(); ++i) x[i] -= mean;
}

// With the frame cut into pieces of a window's length, the window at any lag is the tail of one
// piece and the head of the next. A running sum would cancel badly where loud meets quiet.
inline void sum_squares(const CorrelationPlan& plan, const Vec* x, Vec* heads, Vec* tails) {
  for (int begin = 0; begin <= plan.span(); begin += plan.window) {
    const int count = min(plan.window, plan.span() + 1 - begin);
    Vec head{}, tail{};
    for (int up = begin, down = begin + count - 1; down >= begin; ++up, --down) {
      heads[up] = head;
      head += x[up] * x[up];
      tail += x[down] * x[down];
      tails[down] = tail;
    }
  }
}

inline void correlate(const CorrelationPlan& plan, const Vec* x, Vec* products) {
  for (int first = 0; first < plan.lags; first += kLagsAtOnce) {
    const Vec* lagged = x + plan.first_lag + first;
    Vec sums[kLagsAtOnce] = {};
    for (int i = 0; i < plan.window; ++i) {
      const Vec* later = opaque(lagged + i);
      FASTFEAT_UNROLL
      for (int lag = 0; lag < kLagsAtOnce; ++lag) sums[lag] += x[i] * later[lag];
    }
    FASTFEAT_UNROLL
    for (int lag = 0; lag < kLagsAtOnce; ++lag) products[first + lag] = sums[lag];
  }
}

FASTFEAT_INLINE Vec divide_by_root(Vec product, Vec norm) {
  return norm > 0 ? product / sqrt(norm) : Vec{};
}

// Turns the products in `plain` into both kinds of NCCF. Returns false if the energies overflow.
inline bool normalise(const CorrelationPlan& plan, Vec ballast, const CorrelationScratch& scratch) {
  const Vec energy = scratch.tails[0];
  Vec overflow{};
  for (int i = 0; i < plan.lags; ++i) {
    const int lag = plan.first_lag + i;
    const Vec norm = energy * (scratch.tails[lag] + scratch.heads[lag + plan.window]);
    overflow += (norm + ballast) * 0.0f;
    scratch.ballasted[i] = divide_by_root(scratch.plain[i], norm + ballast);
    scratch.plain[i] = divide_by_root(scratch.plain[i], norm);
  }
  return is_finite(overflow);
}

// The paper's local cost. States that only fill the last block can never be chosen.
// kTaps is the number of taps, or 0 for a number that has no unrolled code.
template <int kTaps>
void local_costs(const TrackerPlan& plan, const Vec* nccf, Vec* costs) {
  const StatePlan states = plan.states;
  const int taps = kTaps ? kTaps : states.taps;
  const float* weights = states.weights;
  for (int state = 0; state < states.count;) {
    // Several states lie between two lags, and take them from the same registers.
    const int first = states.firsts[state];
    Vec held[kTaps + 1];
    FASTFEAT_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) held[tap] = nccf[first + tap];
    const Vec* near = kTaps ? held : nccf + first;
    do {
      // Starting from 0 could change only the sign of a zero, which the cost does not show.
      Vec value = near[0] * weights[0];
      FASTFEAT_UNROLL
      for (int tap = 1; tap < taps; ++tap) value += near[tap] * weights[tap];
      costs[state] = (1.0f - value) + value * states.handicaps[state];
      weights += taps;
    } while (++state < states.count && states.firsts[state] == first);
  }
  for (int state = states.count; state < plan.search.padded; ++state) {
    costs[state] = splat(__builtin_inff());
  }
}

inline void store_frames(const Vec* values, int count, float* first_row) {
  float* rows[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) rows[lane] = first_row + lane * count;
  store_rows(values, count, rows);
}

// Writes the local costs and the NCCF of kLanes frames, from the job's frame `first` on.
inline bool score_frames(const TrackerPlan& plan, const ForwardJob& job, int first,
                         const CorrelationScratch& scratch) {
  const CorrelationPlan& framing = plan.correlation;
  Vec ballast{};
  for (int lane = 0; lane < min(kLanes, job.frames - first); ++lane) {
    ballast[lane] = job.ballasts[first + lane];
  }
  load_frames(framing, job, job.first_frame + first, scratch);
  remove_mean(framing, scratch.frames);
  sum_squares(framing, scratch.frames, scratch.heads, scratch.tails);
  correlate(framing, scratch.frames, scratch.plain);
  if (!normalise(framing, ballast, scratch)) return false;
  const auto costs_of = plan.states.taps == 10 ? local_costs<10> : local_costs<0>;
  costs_of(plan, scratch.ballasted, scratch.costs);
  store_frames(scratch.costs, plan.search.padded, job.costs + first * plan.search.padded);
  store_frames(scratch.plain, framing.lags, job.nccf + first * framing.lags);
  return true;
}

}  // namespace fastfeat::FASTFEAT_ISA
