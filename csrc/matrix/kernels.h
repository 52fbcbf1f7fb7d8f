// The hot loops of resampling, deltas and compression.
#pragma once

#include "dispatch.h"
#include "matrix/layouts.h"

namespace fastfeat {

struct MatrixKernels {
  void (*resample)(const Filter&, const ResampleJob&);

  void (*deltas)(const float* padded, int64_t frames, int64_t dim, const float* kernels, int orders,
                 int taps, float* out);

  bool (*find_extremes)(const float* values, int64_t count, float* low, float* high);
  void (*compress)(const CompressedLayout&, const float* matrix, uint8_t* out, void* scratch);
  void (*decompress)(const CompressedLayout&, const uint8_t* data, float* matrix, void* scratch);
};

FASTFEAT_DISPATCH(MatrixKernels, matrix_kernels)

}  // namespace fastfeat
