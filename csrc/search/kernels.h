// The hot loops of the search.
#pragma once

#include "dispatch.h"
#include "search/trellis.h"

namespace fastfeat {

struct SearchKernels {
  void (*make_offers)(Trellis&);
  float (*take_offers)(Trellis&, const float* loop_scores, const float* entry_scores);
  int (*count_tokens)(const Trellis&, float limit);
  int (*prune_tokens)(Trellis&, float best, float limit, int frame, const VisitColumns&);
};

FASTFEAT_DISPATCH(SearchKernels, search_kernels)

}  // namespace fastfeat
