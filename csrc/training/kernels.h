// The hot loops of training.
#pragma once

#include "dispatch.h"

namespace fastfeat {

// This many frames go through a kernel together, and share each load of its weights.
constexpr int kGroupFrames = 8;

// A matrix cut into tiles of one row in each lane. A tile holds its columns one after another.
struct Tiles {
  int count, columns;
  const float* values;
};

// A row for each Gaussian of one mixture: its share of the frames, their sums, their squares' sums.
struct MixtureSums {
  int gaussians, dim;
  double* rows;
};

struct TrainingKernels {
  // The columns are an offset, then the weights of the values from frames + f * stride onwards.
  // `out` gets a row of whole tiles for each frame f of a group.
  void (*project_group)(const Tiles&, const float* frames, int stride, float* out);
  // The rows are Gaussians: a constant, then the weights of the values and of their squares.
  // `shares` gets a row of whole tiles for each frame of a group.
  void (*share_group)(const Tiles&, const float* frames, float* shares, float* log_likelihoods);
  void (*add_frame)(const MixtureSums&, const float* shares, const float* frame);
};

FASTFEAT_DISPATCH(TrainingKernels, training_kernels)

}  // namespace fastfeat
