// The hot loops of resampling, CMVN, deltas and compression.
#pragma once

#include "dispatch.h"
#include "matrix/layouts.h"

namespace fastfeat {

struct MatrixKernels {
  int64_t (*resample_scratch_bytes)(const Filter&);
  void (*resample)(const Filter&, const ResampleJob&, void* scratch);

  // Adds to Kaldi's 2 x (dim + 1) statistics. `weights` has one for each frame, or is null.
  void (*add_cmvn_stats)(const Frames&, const float* weights, double* stats);
  void (*scale_and_shift)(const Frames&, const float* scale, const float* shift, float* out);
  // Returns the number of frames with a floored variance. `scratch` holds 2 * dim values.
  int64_t (*normalise_sliding)(const Frames&, const SlidingWindow&, float* out, double* scratch);

  void (*deltas)(const float* padded, int64_t frames, int64_t dim, const float* kernels, int orders,
                 int taps, float* out);

  bool (*find_extremes)(const float* values, int64_t count, float* low, float* high);
  void (*compress)(const CompressedLayout&, const float* matrix, uint8_t* out, void* scratch);
  void (*decompress)(const CompressedLayout&, const uint8_t* data, float* matrix, void* scratch);
};

FASTFEAT_DISPATCH(MatrixKernels, matrix_kernels)

}  // namespace fastfeat
