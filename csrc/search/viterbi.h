// Beam search for the best path through a graph.
#pragma once

#include "graph/graph.h"
#include "search/poll.h"
#include "search/score_cache.h"

namespace fastfeat {

struct Path {
  struct Step {
    int arc, frame;  // The arc leads to the node that the path is in from this frame on.
  };
  std::vector<Step> steps;  // None if no path within the beam reaches the end.
  double cost;              // Of the graph, plus the scaled acoustic cost.
};

Path best_path(const Graph& graph, Scorer& scorer, float acoustic_scale, float beam, Poll& poll);

}  // namespace fastfeat
