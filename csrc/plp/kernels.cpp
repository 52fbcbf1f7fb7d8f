#include "plp/kernels.h"

#include "plp/prediction.h"

namespace fastfeat::FASTFEAT_ISA {

const PlpKernels plp_kernels_table = {predict};

}  // namespace fastfeat::FASTFEAT_ISA
