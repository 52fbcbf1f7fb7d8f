// What the GMM kernel is told.
#pragma once

#include <stdint.h>

namespace fastfeat {

// Frames are scored a block at a time, one in each lane of two vectors.
constexpr int kVectorsPerBlock = 2;

constexpr int kWidestVector = 16;

// Sums of products are made for this many columns of the left factor at once.
constexpr int kProductRows = 5;

// Some columns of a matrix. Kernels read up to two vectors past the last.
struct Strided {
  const float* values;
  int columns;
  int64_t stride;
};

// One diagonal Gaussian mixture.
struct Mixture {
  int gaussians, dim;
  const float* constants;  // One for each Gaussian.
  const float* weights;    // For each Gaussian, 2 * dim weights: of the values, then their squares.
};

}  // namespace fastfeat
