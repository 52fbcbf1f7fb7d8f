#include "gmm/kernels.h"

#include "gmm/likelihood.h"
#include "gmm/moments.h"

namespace fastfeat::FASTFEAT_ISA {

const GmmKernels gmm_kernels_table = {load_feature_block, score_mixture<kVectorsPerBlock>,
                                      score_mixture<1>,   share_frame,
                                      blend_weights,      multiply_pairs,
                                      add_products};

}  // namespace fastfeat::FASTFEAT_ISA
