// The stages of PLP that follow the filterbank. fastfeat/features/plp_plan.py builds the tables.
#pragma once

#include "dispatch.h"

namespace fastfeat {

struct PredictionPlan {
  static constexpr int kMaxOrder = 100;
  int bands, order, ceps;
  bool has_energy;  // An input column after the bands holds it, and it replaces C0.
  bool c0_last;
  const float* cosines;  // (order + 1) x bands: from a spectrum to its autocorrelation.
  const float* gains;    // For each cepstrum: the lifter and the scale.
};

struct PlpKernels {
  // From rows of the compressed bands' logs to rows of cepstra. Returns false if one is not finite.
  bool (*predict)(const PredictionPlan&, const float* logs, int64_t frames, float* out);
};

FASTFEAT_DISPATCH(PlpKernels, plp_kernels)

}  // namespace fastfeat
