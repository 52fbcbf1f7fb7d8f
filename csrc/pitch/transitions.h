// One frame of the search, with one state in each lane.
//
// A jump costs the square of its length, so a higher state never has a lower best predecessor.
// Only a few states, the anchors, try every predecessor; the states of the block between two
// anchors try those that lie between the two winners.
#pragma once

#include "pitch/pitch_plan.h"
#include "simd/opaque.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr int kAnchorVectors = SearchPlan::kAnchors / kLanes;
constexpr int kUnitVectors = SearchPlan::kBlockUnit / kLanes;

FASTFEAT_INLINE float lowest_lane(Vec values) {
  Quad quads[kLanes / 4];
  store(quads, values);
  Quad low = quads[0];
  for (int q = 1; q < kLanes / 4; ++q) low = min(low, quads[q]);
  return min(min(low[0], low[1]), min(low[2], low[3]));
}

// The cheapest of kGroup consecutive predecessors. Their jump costs are `stride` apart.
FASTFEAT_INLINE Vec best_of_group(const float* before, const float* jumps, int stride) {
  static_assert(SearchPlan::kGroup == 4);
  const auto from = [&](int k) { return load<Vec>(jumps + k * stride) + before[k]; };
  return min(min(from(0), from(1)), min(from(2), from(3)));
}

// For each anchor, the start of the first group of states that holds a best predecessor.
inline void search_anchors(const TrackerPlan& plan, const float* before, int32_t* winners) {
  Vec best[kAnchorVectors];
  IntVec where[kAnchorVectors] = {};
  for (Vec& each : best) each = splat(__builtin_inff());
  IntVec group{};
  for (int from = 0; from < plan.states.count; from += SearchPlan::kGroup) {
    const float* jumps = plan.search.anchor_costs + from * SearchPlan::kAnchors;
    FASTFEAT_UNROLL
    for (int v = 0; v < kAnchorVectors; ++v) {
      const Vec cost = best_of_group(before + from, jumps + v * kLanes, SearchPlan::kAnchors);
      where[v] = cost < best[v] ? group : where[v];
      best[v] = min(cost, best[v]);
    }
    group += SearchPlan::kGroup;
  }
  memcpy(winners, where, sizeof where);
}

// Adds to each state's local cost that of its best way in, and then makes the lowest cost 0.
inline void extend_paths(const TrackerPlan& plan, const float* before, float* costs) {
  const SearchPlan search = plan.search;
  int32_t winners[SearchPlan::kAnchors];
  search_anchors(plan, before, winners);

  Vec lowest = splat(__builtin_inff());
  for (int first = 0; first < search.padded; first += SearchPlan::kBlockUnit) {
    // Rounding can put two winners out of order.
    const int32_t* bounds = winners + first / search.block;
    const int begin = min(bounds[0], bounds[1]), last = max(bounds[0], bounds[1]);
    Vec best[kUnitVectors];
    for (Vec& each : best) each = splat(__builtin_inff());
    for (int from = begin; from <= last; from += SearchPlan::kGroup) {
      const float* jumps = opaque(search.jump_costs + (first - from));
      FASTFEAT_UNROLL
      for (int v = 0; v < kUnitVectors; ++v) {
        best[v] = min(best[v], best_of_group(before + from, jumps + v * kLanes, -1));
      }
    }
    FASTFEAT_UNROLL
    for (int v = 0; v < kUnitVectors; ++v) {
      float* at = costs + first + v * kLanes;
      const Vec total = best[v] + load<Vec>(at);
      store(at, total);
      lowest = min(lowest, total);
    }
  }
  const float floor = lowest_lane(lowest);
  for (int at = 0; at < search.padded; at += kLanes)
    store(costs + at, load<Vec>(costs + at) - floor);
}

// The lowest of the states from which `state` is reached most cheaply.
inline int best_predecessor(const SearchPlan& search, const float* before, int state) {
  const float* jumps = search.jump_costs - state;
  Vec best = splat(__builtin_inff()), where{}, candidates{};
  for (int lane = 0; lane < kLanes; ++lane) candidates[lane] = float(lane);
  for (int from = 0; from < search.padded; from += kLanes) {
    const Vec cost = load<Vec>(jumps + from) + load<Vec>(before + from);
    where = cost < best ? candidates : where;
    best = min(cost, best);
    candidates += float(kLanes);
  }
  return int(lowest_lane(best == lowest_lane(best) ? where : candidates));
}

}  // namespace fastfeat::FASTFEAT_ISA
