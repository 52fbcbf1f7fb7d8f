// Places the boundaries of an alignment by all the paths near it, not by the best one alone.
#pragma once

#include "search/decoder.h"

namespace fastfeat {

struct BoundarySettings {
  float acoustic_scale;
  int reach;  // No boundary moves by more frames than this.
};

struct PhoneBoundaries {
  // In frames, of the start of each phone, and then of the end.
  std::vector<float> medians, deviations;
  std::vector<float> log_likelihoods;  // Of each frame, in the state that the medians give it.
};

// The forward-backward algorithm, over the paths through the states that `ids` visits. Every state
// may last any time. `onset_odds` weighs, for each frame, the paths on which a phone starts there.
PhoneBoundaries place_boundaries(const Decoder& decoder, const int32_t* ids, FeatureRows features,
                                 const float* onset_odds, BoundarySettings settings, Poll& poll);

}  // namespace fastfeat
