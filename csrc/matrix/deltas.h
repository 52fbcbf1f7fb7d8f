// Time derivatives: each order is one kernel, slid over the frames with the edge frames repeated.
#pragma once

#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// `padded` has taps / 2 extra frames at each end, and kLanes floats of slack after them.
// `out` is frames x orders x dim, with the same slack.
inline void deltas(const float* padded, int64_t frames, int64_t dim, const float* kernels,
                   int orders, int taps, float* out) {
  const int window = orders > 1 ? taps / 2 / (orders - 1) : 0;
  for (int64_t t = 0; t < frames; ++t, padded += dim) {
    for (int order = 0; order < orders; ++order, out += dim) {
      const int reach = window * order;
      // A row's last vector runs over into the next row, which is written later.
      for (int64_t d = 0; d < dim; d += kLanes) {
        Vec sum{};
        for (int tap = taps / 2 - reach; tap <= taps / 2 + reach; ++tap) {
          sum += load<Vec>(padded + tap * dim + d) * kernels[order * taps + tap];
        }
        store(out + d, sum);
      }
    }
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
