#include "gmm/kernels.h"

#include "gmm/likelihood.h"

namespace fastfeat::FASTFEAT_ISA {

const GmmKernels gmm_kernels_table = {load_feature_block, score_mixture};

}  // namespace fastfeat::FASTFEAT_ISA
