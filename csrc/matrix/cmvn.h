// The loops of mean and variance normalisation. Each column is summed frame by frame, so the result
// does not depend on the vector width.
#pragma once

#include "matrix/layouts.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// As in Kaldi, squares and weighted terms are float32, and only their sums are double.
template <int kFrames>
FASTFEAT_INLINE void add_frames(const float* __restrict frames, const float* weights, int64_t dim,
                                double* __restrict sums, double* __restrict squares) {
  for (int64_t d = 0; d < dim; ++d) {
    double sum = sums[d], square = squares[d];
    FASTFEAT_UNROLL
    for (int t = 0; t < kFrames; ++t) {
      const float x = frames[t * dim + d], weight = weights ? weights[t] : 1.0f;
      sum += x * weight;
      square += x * x * weight;
    }
    sums[d] = sum;
    squares[d] = square;
  }
}

inline void add_cmvn_stats(const Frames& features, const float* weights, double* stats) {
  constexpr int kAtOnce = 4;
  const int64_t dim = features.dim;
  double* squares = stats + dim + 1;
  int64_t t = 0;
  for (; !weights && t + kAtOnce <= features.count; t += kAtOnce) {
    add_frames<kAtOnce>(features.values + t * dim, nullptr, dim, stats, squares);
  }
  stats[dim] += double(t);
  for (; t < features.count; ++t) {
    const float weight = weights ? weights[t] : 1.0f;
    add_frames<1>(features.values + t * dim, &weight, dim, stats, squares);
    stats[dim] += weight;
  }
}

inline void scale_and_shift(const Frames& features, const float* __restrict scale,
                            const float* __restrict shift, float* __restrict out) {
  const int64_t dim = features.dim;
  for (int64_t t = 0; t < features.count; ++t) {
    const float* frame = features.values + t * dim;
    for (int64_t d = 0; d < dim; ++d) out[t * dim + d] = frame[d] * scale[d] + shift[d];
  }
}

struct FrameRange {
  int64_t begin, end;
};

FASTFEAT_INLINE FrameRange window_at(const SlidingWindow& window, int64_t t, int64_t frames) {
  const int64_t begin = max<int64_t>(t - (window.centred ? window.size / 2 : window.size), 0);
  const int64_t end = window.centred ? begin + window.size : max(t + 1, window.least);
  const int64_t overshoot = max<int64_t>(end - frames, 0);
  return {max<int64_t>(begin - overshoot, 0), end - overshoot};
}

// The sums of a window of frames, measured from one of them so that little cancels.
struct RunningSums {
  int64_t dim;
  const float* origin;
  double* __restrict sums;
  double* __restrict squares;

  FASTFEAT_INLINE void add(const float* frame, double sign) {
    for (int64_t d = 0; d < dim; ++d) {
      const double x = double(frame[d]) - origin[d];
      sums[d] += sign * x;
      squares[d] += sign * x * x;
    }
  }

  FASTFEAT_INLINE void centre(const float* frame, int64_t count, float* __restrict out) const {
    const double share = 1.0 / double(count);
    for (int64_t d = 0; d < dim; ++d)
      out[d] = float(double(frame[d]) - origin[d] - sums[d] * share);
  }

  // Returns whether a variance was floored.
  FASTFEAT_INLINE bool standardise(const float* frame, int64_t count, float* __restrict out) const {
    constexpr double kFloor = 1e-10;
    const double share = 1.0 / double(count), keep = count > 1;
    int64_t floored = 0;
    for (int64_t d = 0; d < dim; ++d) {
      const double mean = sums[d] * share, variance = squares[d] * share - mean * mean;
      floored += variance < kFloor;
      const double deviation = __builtin_sqrt(variance < kFloor ? kFloor : variance);
      out[d] = float((double(frame[d]) - origin[d] - mean) * keep / deviation);
    }
    return floored && count > 1;
  }
};

inline int64_t normalise_sliding(const Frames& features, const SlidingWindow& window, float* out,
                                 double* scratch) {
  const int64_t dim = features.dim;
  // The sums restart for each stretch, so that rounding does not build up over hours.
  const int64_t stretch = max<int64_t>(4096, max(window.size, window.least));
  int64_t floored = 0;
  for (int64_t first = 0; first < features.count; first += stretch) {
    memset(scratch, 0, 2 * dim * sizeof(double));
    RunningSums running{dim, features.values + first * dim, scratch, scratch + dim};
    const int64_t start = window_at(window, first, features.count).begin;
    FrameRange held{start, start};
    for (int64_t t = first; t < min(first + stretch, features.count); ++t) {
      const FrameRange wanted = window_at(window, t, features.count);
      for (; held.end < wanted.end; ++held.end) running.add(features.values + held.end * dim, 1);
      for (; held.begin < wanted.begin; ++held.begin) {
        running.add(features.values + held.begin * dim, -1);
      }
      const float* frame = features.values + t * dim;
      if (window.scales_variance) {
        floored += running.standardise(frame, held.end - held.begin, out + t * dim);
      } else {
        running.centre(frame, held.end - held.begin, out + t * dim);
      }
    }
  }
  return floored;
}

}  // namespace fastfeat::FASTFEAT_ISA
