// How well any phones at all fit the frames. An alignment is judged against this.
#pragma once

#include "search/poll.h"
#include "search/score_cache.h"

namespace fastfeat {

// What each frame adds to the best path through a free loop of phones. Phone i has the pdfs from
// `first_pdfs[i]` to the next phone's as its states, and to start one costs `phone_cost`.
std::vector<float> phone_loop_scores(const Gmms& gmms, FeatureRows features,
                                     const std::vector<int>& first_pdfs, float phone_cost,
                                     Poll& poll);

}  // namespace fastfeat
