#include "features/kernels.h"

#include "features/block.h"
#include "features/range.h"

namespace fastfeat::FASTFEAT_ISA {

const FeatureKernels feature_kernels_table = {Scratch::bytes, compute_features, limit_range};

}  // namespace fastfeat::FASTFEAT_ISA
