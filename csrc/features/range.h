// Whisper's last step, which needs the whole utterance.
#pragma once

#include "simd/lanes.h"

namespace fastfeat::FASTFEAT_ISA {

// Raises the values that lie more than `range` below the highest.
inline void limit_range(float* values, int64_t count, float range) {
  constexpr int kAtOnce = 4;  // One chain of maxima would be bound by their latency.
  const int64_t whole = count - count % (kAtOnce * kLanes);
  Vec highs[kAtOnce];
  for (Vec& each : highs) each = splat(-__builtin_inff());
  for (int64_t i = 0; i < whole; i += kAtOnce * kLanes) {
    FASTFEAT_UNROLL
    for (int v = 0; v < kAtOnce; ++v) highs[v] = max(highs[v], load<Vec>(values + i + v * kLanes));
  }
  float highest = -lowest_lane(-max(max(highs[0], highs[1]), max(highs[2], highs[3])));
  for (int64_t i = whole; i < count; ++i) highest = max(highest, values[i]);

  const float floor = highest - range;
  for (int64_t i = 0; i < count; ++i) values[i] = max(values[i], floor);
}

}  // namespace fastfeat::FASTFEAT_ISA
