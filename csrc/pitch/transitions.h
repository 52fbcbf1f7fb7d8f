// One frame of the search, with one state in each lane.
//
// A jump costs the square of its length, so a higher state never has a lower best predecessor.
// Only the middle one of a few states, the anchors, tries every predecessor. The other anchors try
// those on their own side of its winner, and the states of the block between two anchors try those
// that lie between the two winners.
#pragma once

#include "pitch/pitch_plan.h"
#include "simd/lanes.h"
#include "simd/opaque.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr int kHalfOfAnchors = SearchPlan::kAnchors / 2;
constexpr int kUnitVectors = SearchPlan::kBlockUnit / kLanes;

// Costs are never negative, so they are ordered as their bits are. CPUs compare integers sooner,
// and on more of their units.
FASTFEAT_INLINE IntVec cost_bits(Vec costs) { return (IntVec)costs; }
FASTFEAT_INLINE IntVec infinite_cost() { return cost_bits(splat(__builtin_inff())); }

// The cheapest of kGroup consecutive predecessors. Their jump costs are `stride` apart.
template <class Floats, class Bits>
FASTFEAT_INLINE Bits best_of_group(const float* before, const float* jumps, int stride) {
  static_assert(SearchPlan::kGroup == 4);
  const auto from = [&](int k) { return (Bits)(load<Floats>(jumps + k * stride) + before[k]); };
  return min(min(from(0), from(1)), min(from(2), from(3)));
}

// The lowest of the states from which `state` is reached most cheaply.
inline int best_predecessor(const SearchPlan& search, const float* before, int state) {
  const float* jumps = search.jump_costs - state;
  const auto costs = [&](int from) { return load<Vec>(jumps + from) + load<Vec>(before + from); };
  IntVec best[kUnitVectors];
  for (IntVec& each : best) each = infinite_cost();
  for (int from = 0; from < search.padded; from += SearchPlan::kBlockUnit) {
    FASTFEAT_UNROLL
    for (int v = 0; v < kUnitVectors; ++v)
      best[v] = min(best[v], cost_bits(costs(from + v * kLanes)));
  }
  for (int v = 1; v < kUnitVectors; ++v) best[0] = min(best[0], best[v]);
  const float lowest = lowest_lane((Vec)best[0]);
  for (int from = 0; from < search.padded; from += kLanes) {
    if (const uint32_t found = lanes_up_to(costs(from), lowest)) return from + __builtin_ctz(found);
  }
  return 0;
}

// For half of the anchors, the first of the groups from `begin` to `end` that holds a best
// predecessor.
FASTFEAT_INLINE void search_anchors(const float* jump_costs, const float* before, int64_t begin,
                                    int64_t end, int32_t* winners) {
  constexpr int kWidth = kLanes < kHalfOfAnchors ? kLanes : kHalfOfAnchors;
  typedef float Floats __attribute__((vector_size(4 * kWidth)));
  typedef int32_t Ints __attribute__((vector_size(4 * kWidth)));
  for (int anchor = 0; anchor < kHalfOfAnchors; anchor += kWidth) {
    Ints best = INT32_MAX + Ints{}, group = int32_t(begin) + Ints{}, where = group;
    for (int64_t from = begin; from < end; from += SearchPlan::kGroup) {
      const float* jumps = jump_costs + from * kHalfOfAnchors + anchor;
      const Ints cost = best_of_group<Floats, Ints>(before + from, jumps, kHalfOfAnchors);
      where = max(where, group & (cost < best));
      best = min(cost, best);
      group += SearchPlan::kGroup;
    }
    store(winners + anchor, where);
  }
}

// Adds to each state's local cost that of its best way in, and then makes the lowest cost 0.
inline void extend_paths(const TrackerPlan& plan, const float* before, float* costs) {
  const SearchPlan search = plan.search;
  int32_t winners[SearchPlan::kAnchors];
  const int middle = min(kHalfOfAnchors * search.block, plan.states.count - 1);
  const int divide = best_predecessor(search, before, middle) & -SearchPlan::kGroup;
  search_anchors(search.anchor_costs, before, 0, divide + 1, winners);
  search_anchors(search.anchor_costs + search.padded * kHalfOfAnchors, before, divide,
                 plan.states.count, winners + kHalfOfAnchors);

  Vec lowest = splat(__builtin_inff());
  const int32_t* bounds = winners;
  for (int first = 0, next_anchor = search.block; first < search.padded;
       first += SearchPlan::kBlockUnit) {
    if (first == next_anchor) ++bounds, next_anchor += search.block;
    // Rounding can put two winners out of order.
    const int begin = min(bounds[0], bounds[1]), last = max(bounds[0], bounds[1]);
    IntVec best[kUnitVectors];
    for (IntVec& each : best) each = infinite_cost();
    for (int64_t from = begin; from <= last; from += SearchPlan::kGroup) {
      const float* jumps = opaque(search.jump_vectors + (from - first) * kLanes);
      FASTFEAT_UNROLL
      for (int v = 0; v < kUnitVectors; ++v) {
        best[v] = min(best[v], best_of_group<Vec, IntVec>(before + from,
                                                          jumps - v * kLanes * kLanes, kLanes));
      }
    }
    FASTFEAT_UNROLL
    for (int v = 0; v < kUnitVectors; ++v) {
      float* at = costs + first + v * kLanes;
      const Vec total = (Vec)best[v] + load<Vec>(at);
      store(at, total);
      lowest = min(lowest, total);
    }
  }
  const float floor = lowest_lane(lowest);
  for (int at = 0; at < search.padded; at += kLanes)
    store(costs + at, load<Vec>(costs + at) - floor);
}

}  // namespace fastfeat::FASTFEAT_ISA
