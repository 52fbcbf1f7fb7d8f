// The hot loops of Gaussian mixtures.
#pragma once

#include "dispatch.h"
#include "gmm/mixture.h"

namespace fastfeat {

struct GmmKernels {
  void (*load_feature_block)(const float* frames, int count, int dim, float* block);
  void (*score_mixture)(const Mixture&, const float* block, float* scores, float* scratch);
  // The same for one vector of a block, to which `block` and `scores` point.
  void (*score_vector)(const Mixture&, const float* block, float* scores, float* scratch);
  void (*share_frame)(const Mixture&, const float* terms, float* shares);
  void (*blend_weights)(const Mixture&, const float* shares, float* blend);
  void (*multiply_pairs)(const float* values, int size, float* products);
  void (*add_products)(Strided left, Strided right, int frames, double* sums);
};

FASTFEAT_DISPATCH(GmmKernels, gmm_kernels)

}  // namespace fastfeat
