#include "matrix/kernels.h"

#include "matrix/cmvn.h"
#include "matrix/compress.h"
#include "matrix/decompress.h"
#include "matrix/deltas.h"
#include "matrix/resample.h"

namespace fastfeat::FASTFEAT_ISA {

const MatrixKernels matrix_kernels_table = {
    resample_scratch_bytes, resample, add_cmvn_stats, scale_and_shift, normalise_sliding, deltas,
    find_extremes,          compress, decompress};

}  // namespace fastfeat::FASTFEAT_ISA
