// The steps of a frame of the search, for a group of nodes at once.
#pragma once

#include "search/trellis.h"
#include "simd/lanes.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr float kNoToken = __builtin_inff(), kHighestCost = __FLT_MAX__;
constexpr int32_t kStayed = -1;

inline void activate(Trellis& trellis, int group) {
  int later = group;
  for (int i = 0, count = trellis.count; i < count; ++i) {
    const int held = trellis.active[i];
    trellis.active[i] = min(held, later);
    later = max(held, later);
  }
  trellis.active[trellis.count++] = later;
}

// Arcs are met in the graph's order, so of equal offers the first arc's wins.
inline void make_offers(Trellis& trellis) {
  const NodeColumns nodes = trellis.nodes;
  const Links links = trellis.links;
  Group* const groups = trellis.groups;
  const int count = trellis.count;
  for (int i = 0; i < count; ++i) {
    const int64_t source = trellis.survivors[i];
    const IntVec costs = load<IntVec>(nodes.costs + source * kLanes);
    const IntVec visits = load<IntVec>(nodes.visits + source * kLanes);
    const int end = groups[source].end_link;
    for (int64_t link = groups[source].first_link; link < end; ++link) {
      const int target = links.targets[link];
      const int64_t at = int64_t(target) * kLanes;
      const IntVec from = load<IntVec>(links.source_lanes + link * kLanes);
      const Vec offer = (Vec)permute(costs, from) + load<Vec>(links.costs + link * kLanes);
      const Vec held = load<Vec>(nodes.offers + at);
      const IntVec arcs = load<IntVec>(links.arcs + link * kLanes), came = permute(visits, from);
      const IntVec held_arcs = load<IntVec>(nodes.offer_arcs + at);
      const IntVec held_visits = load<IntVec>(nodes.offer_visits + at);
      store(nodes.offers + at, min(offer, held));
      store(nodes.offer_arcs + at, offer < held ? arcs : held_arcs);
      store(nodes.offer_visits + at, offer < held ? came : held_visits);
      const uint32_t before = groups[target].reached, reached = lanes_up_to(offer, kHighestCost);
      groups[target].reached = before | reached;
      if (!before & !!reached) activate(trellis, target);
    }
  }
}

// Each node keeps its token or takes its offer. The scores are this frame's. Returns the best cost.
inline float take_offers(Trellis& trellis, const float* loop_scores, const float* entry_scores) {
  const NodeColumns nodes = trellis.nodes;
  Vec best = splat(kHighestCost);
  for (int i = 0, count = trellis.count; i < count; ++i) {
    const int64_t group = trellis.active[i], at = group * kLanes;
    const int64_t scores = trellis.groups[group].scores;
    const Vec stay = load<Vec>(nodes.costs + at) + load<Vec>(nodes.loop_costs + at) -
                     load<Vec>(loop_scores + scores);
    const Vec enter = load<Vec>(nodes.offers + at) - load<Vec>(entry_scores + scores);
    const Vec cost = min(min(enter, stay), splat(kNoToken));  // In this order, NaN gives no token.
    const IntVec arcs = load<IntVec>(nodes.offer_arcs + at);
    store(nodes.offer_arcs + at, enter < stay ? arcs : kStayed + IntVec{});
    store(nodes.costs + at, cost);
    store(nodes.offers + at, splat(kNoToken));
    best = min(cost, best);
  }
  return lowest_lane(best);
}

inline int count_tokens(const Trellis& trellis, float limit) {
  int tokens = 0;
  for (int i = 0; i < trellis.count; ++i) {
    const Vec costs = load<Vec>(trellis.nodes.costs + int64_t(trellis.active[i]) * kLanes);
    tokens += __builtin_popcount(lanes_up_to(costs, limit));
  }
  return tokens;
}

// Every node of a group that goes on gets a visit, which is quicker than picking those that were
// entered. Returns the new number of visits.
inline int prune_tokens(Trellis& trellis, float best, float limit, int frame,
                        const VisitColumns& room) {
  VisitColumns visits{room.previous, room.frames, room.arcs, room.size};
  const NodeColumns nodes = trellis.nodes;
  int kept = 0;
  for (int i = 0, count = trellis.count; i < count; ++i) {
    const int group = trellis.active[i];
    const int64_t at = int64_t(group) * kLanes;
    const Vec costs = load<Vec>(nodes.costs + at);
    const IntVec arcs = load<IntVec>(nodes.offer_arcs + at), held = load<IntVec>(nodes.visits + at);
    store(visits.previous + visits.size, load<IntVec>(nodes.offer_visits + at));
    store(visits.frames + visits.size, frame + IntVec{});
    store(visits.arcs + visits.size, arcs);
    store(nodes.visits + at, arcs == kStayed ? held : visits.size + lane_numbers());
    store(nodes.costs + at, costs <= limit ? costs - best : splat(kNoToken));
    const uint32_t survivors = lanes_up_to(costs, limit);
    trellis.groups[group].reached = survivors;
    trellis.active[kept] = trellis.survivors[kept] = group;
    kept += survivors != 0;
    visits.size += survivors ? kLanes : 0;
  }
  trellis.count = kept;
  return visits.size;
}

}  // namespace fastfeat::FASTFEAT_ISA
