// Kaldi's voice activity detection: a threshold on log energy, and a vote among nearby frames.
#pragma once

#include <stdint.h>

namespace fastfeat {

struct VoicingRule {
  float threshold, mean_scale;  // A frame is loud above threshold + mean_scale * the mean.
  int64_t context;              // The frames on each side that vote.
  float proportion;             // Of loud frames among the voters, for a frame to be voiced.
};

// Writes 1 or 0 for each frame.
void decide_voicing(const VoicingRule& rule, const float* log_energy, int64_t frames, float* out);

}  // namespace fastfeat
