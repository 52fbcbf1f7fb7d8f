// Aligns features with graphs under one acoustic model.
#pragma once

#include "search/viterbi.h"

namespace fastfeat {

struct FrameAlignment {
  std::vector<int32_t> ids;   // One transition-id a frame. None if no path reached the end.
  double cost = kNever;       // Of the graph, plus the scaled acoustic cost.
  double log_likelihood = 0;  // Of the frames alone, unscaled.
  bool retried = false;
  std::vector<int> phones;
  std::vector<int> bounds;  // The frame at which each phone starts, then the number of frames.
};

// Indexed by transition-id.
struct IdTables {
  std::vector<float> costs;
  std::vector<float> stay_odds;  // Of each further frame in its state, when boundaries are placed.
  std::vector<int> phones, pdfs;
  std::vector<uint8_t> is_loop, ends_phone;
};

// Immutable, so threads can share it.
struct Decoder {
  Gmms gmms;
  IdTables ids;
  float acoustic_scale;

  // The beams are tried in turn, until a path reaches the end.
  FrameAlignment align(const Graph& graph, FeatureRows features, const std::vector<float>& beams,
                       Poll& poll) const;

  // A copy of the graph with the costs of this model's transitions added.
  Graph weigh(Graph graph) const;
};

}  // namespace fastfeat
