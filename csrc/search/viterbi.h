// Beam search for the best path through a graph.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "search/score_cache.h"

namespace fastfeat {

struct Path {
  std::vector<int32_t> ids;  // One transition-id a frame.
  double cost;               // Of the graph, plus the scaled acoustic cost.
};

// Nothing if no path within the beam reaches the end.
std::optional<Path> best_path(const Graph& graph, Scorer& scorer, float acoustic_scale, float beam);

}  // namespace fastfeat
