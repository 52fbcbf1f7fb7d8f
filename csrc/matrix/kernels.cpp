#include "matrix/kernels.h"

#include "matrix/compress.h"
#include "matrix/decompress.h"
#include "matrix/deltas.h"
#include "matrix/resample.h"

namespace fastfeat::FASTFEAT_ISA {

const MatrixKernels matrix_kernels_table = {resample, deltas, find_extremes, compress, decompress};

}  // namespace fastfeat::FASTFEAT_ISA
