// The ballast: a term under the NCCF's root that makes it small in quiet frames, so that the search
// runs straight through them. It is `factor` times the square of a typical window's energy.
#pragma once

#include <vector>

#include "pitch/pitch_plan.h"

namespace fastfeat {

struct BallastRule {
  float factor;
  bool online;        // Each frame takes the signal's variance only up to its own end.
  int revised_below;  // With fewer early frames than this, a poor early estimate is replaced.
};

// A downsampled utterance. Kaldi takes the variance for the early frames before its resampler has
// given the last samples; the path is sensitive enough for that to show.
struct PitchSignal {
  const float* samples;
  int64_t size, frames;
  int64_t early_size, early_frames;
};

// One for each frame.
std::vector<float> frame_ballasts(const BallastRule&, const CorrelationPlan&, const PitchSignal&);

}  // namespace fastfeat
