// From (NCCF, pitch) to the features that a model takes.
#pragma once

#include "pitch/pitch_plan.h"

namespace fastfeat {

// `raw` is frames x 2, with at least one frame and positive pitch. `out` is (frames + delay) x dim.
void process_pitch(const ProcessingPlan& plan, const float* raw, int64_t frames, uint64_t seed,
                   float* out);

}  // namespace fastfeat
