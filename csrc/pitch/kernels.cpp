#include "pitch/kernels.h"

#include "pitch/correlation.h"
#include "pitch/frame_terms.h"
#include "pitch/transitions.h"

namespace fastfeat::FASTFEAT_ISA {
namespace {

int64_t scratch_bytes(const TrackerPlan& plan) {
  return CorrelationScratch::vectors(plan) * int64_t(sizeof(Vec));
}

bool forward(const TrackerPlan& plan, const ForwardJob& job, void* memory) {
  const CorrelationScratch scratch(plan, static_cast<Vec*>(memory));
  const float* before = job.before;
  for (int frame = 0; frame < job.frames; ++frame) {
    if (frame % kLanes == 0 && !score_frames(plan, job, frame, scratch)) return false;
    float* costs = job.costs + frame * plan.search.padded;
    extend_paths(plan, before, costs);
    before = costs;
  }
  return true;
}

}  // namespace

const PitchKernels pitch_kernels_table = {scratch_bytes, forward, best_predecessor, frame_terms};

}  // namespace fastfeat::FASTFEAT_ISA
