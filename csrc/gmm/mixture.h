// What the GMM kernel is told.
#pragma once

namespace fastfeat {

// Frames are scored a block at a time, one in each lane of two vectors.
constexpr int kVectorsPerBlock = 2;

// One diagonal Gaussian mixture.
struct Mixture {
  int gaussians, dim;
  const float* constants;  // One for each Gaussian.
  const float* weights;    // For each Gaussian, 2 * dim weights: of the values, then their squares.
};

}  // namespace fastfeat
