#include "filtering/kernels.h"

#include "filtering/overlap_save.h"

namespace fastfeat::FASTFEAT_ISA {

const FilteringKernels filtering_kernels_table = {resample_scratch_bytes, resample_spectrally,
                                                  convolve_scratch_bytes, convolve};

}  // namespace fastfeat::FASTFEAT_ISA
