// The hot loops of pitch.
#pragma once

#include "dispatch.h"
#include "pitch/pitch_plan.h"

namespace fastfeat {

struct PitchKernels {
  int64_t (*scratch_bytes)(const TrackerPlan&);
  // Returns false if the signal's energies overflow.
  bool (*forward)(const TrackerPlan&, const ForwardJob&, void* scratch);
  int (*best_predecessor)(const SearchPlan&, const float* before, int state);
  void (*frame_terms)(const float* raw, int64_t frames, const Dither& noise, uint64_t seed,
                      const FrameTerms&);
};

FASTFEAT_DISPATCH(PitchKernels, pitch_kernels)

}  // namespace fastfeat
