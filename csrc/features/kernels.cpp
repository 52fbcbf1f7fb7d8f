#include "features/kernels.h"

#include "features/block.h"

namespace fastfeat::FASTFEAT_ISA {

const FeatureKernels feature_kernels_table = {Scratch::bytes, compute_features};

}  // namespace fastfeat::FASTFEAT_ISA
