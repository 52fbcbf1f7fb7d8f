// What the search's kernels are told. They work on groups: as many neighbouring nodes of the graph
// as a vector has lanes. Tokens crowd together, so a few groups hold them all.
#pragma once

#include <stdint.h>

namespace fastfeat {

struct Group {
  uint32_t reached = 0;  // A bit for each node that has a token or an offer.
  uint32_t scored = 0;   // A bit for each node whose scores for this block are in the table.
  int first_link = 0, end_link = 0;
  int64_t scores = 0;  // Where its part of the table of scores starts.
};

// A link is a vector of arcs from one group to one other, at most one into each node.
struct Links {
  const int* targets;
  const int32_t *source_lanes, *arcs;  // These three have a vector for each link.
  const float* costs;                  // Infinite in a lane without an arc.
};

// Each of these has a vector for each group. Costs are infinite where there is no token or offer.
struct NodeColumns {
  const float* loop_costs;
  float* costs;  // Above the best token's, after pruning.
  int32_t* visits;
  float* offers;  // The best way in on this frame, by which arc, and from which visit.
  int32_t *offer_arcs, *offer_visits;
};

struct Trellis {
  Group* groups;
  Links links;
  NodeColumns nodes;
  int* active;     // The groups that are reached, in order.
  int* survivors;  // Those that were so after pruning.
  int count;
};

// Where the next visits go.
struct VisitColumns {
  int32_t *previous, *frames, *arcs;
  int size;
};

}  // namespace fastfeat
