// The hot loops of Gaussian mixtures.
#pragma once

#include "dispatch.h"
#include "gmm/mixture.h"

namespace fastfeat {

struct GmmKernels {
  void (*load_feature_block)(const float* frames, int count, int dim, float* block);
  void (*score_mixture)(const Mixture&, const float* block, float* scores, float* scratch);
};

FASTFEAT_DISPATCH(GmmKernels, gmm_kernels)

}  // namespace fastfeat
