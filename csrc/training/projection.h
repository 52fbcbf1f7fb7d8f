// Splicing, then an affine map: deltas, LDA and fMLLR are each one, and so is their product.
#pragma once

#include <stdint.h>

namespace fastfeat {

struct Projection {
  int input_dim, output_dim;
  int context;           // Frames on each side. The first and the last are repeated at the edges.
  const float* weights;  // For each output, (2 * context + 1) * input_dim of them.
  const float* offsets;
};

// Utterance u is the frames from bounds[u] up to bounds[u + 1], of `frames` and of `out`.
void project(const Projection&, const float* frames, const int64_t* bounds, int64_t utterances,
             float* out);

}  // namespace fastfeat
