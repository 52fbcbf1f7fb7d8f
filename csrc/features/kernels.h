// The hot loops of a plan.
#pragma once

#include "dispatch.h"
#include "features/plan.h"

namespace fastfeat {

struct FeatureKernels {
  int64_t (*scratch_bytes)(const Plan&);
  bool (*compute_features)(const Plan&, const Job&, void* scratch);
  void (*limit_range)(float* values, int64_t count, float range);
};

FASTFEAT_DISPATCH(FeatureKernels, feature_kernels)

}  // namespace fastfeat
