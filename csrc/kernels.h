// The table of hot loops. kernels.cpp fills in one for each instruction set.
#pragma once

#include "align/mixtures.h"
#include "features/plan.h"
#include "matrix/layouts.h"

namespace fastfeat {

struct Kernels {
  const char* name;
  int lanes;

  int64_t (*scratch_bytes)(const Plan&);
  bool (*compute_features)(const Plan&, const Job&, void* scratch);

  void (*resample)(const Filter&, const ResampleJob&);

  void (*deltas)(const float* padded, int64_t frames, int64_t dim, const float* kernels, int orders,
                 int taps, float* out);

  bool (*find_extremes)(const float* values, int64_t count, float* low, float* high);
  void (*compress)(const CompressedLayout&, const float* matrix, uint8_t* out, void* scratch);
  void (*decompress)(const CompressedLayout&, const uint8_t* data, float* matrix, void* scratch);

  void (*load_feature_block)(const float* frames, int count, int dim, float* block);
  void (*score_mixture)(const Mixture&, const float* block, float* scores, float* scratch);
};

}  // namespace fastfeat
