#include "training/projection.h"

#include <vector>

#include "training/tiled_matrix.h"

namespace fastfeat {

void project(const Projection& projection, const float* frames, const int64_t* bounds,
             int64_t utterances, float* out) {
  const int dim = projection.input_dim, rows = projection.output_dim, context = projection.context;
  TiledMatrix matrix(rows, (2 * context + 1) * dim);
  const Tiles tiles = matrix.load(rows, projection.offsets, projection.weights, 0);
  const int reach = kGroupFrames + 2 * context;
  std::vector<float> edge(size_t(reach) * dim);
  for (int64_t u = 0; u < utterances; ++u) {
    const int64_t begin = bounds[u], end = bounds[u + 1];
    for (int64_t first = begin; first < end; first += kGroupFrames) {
      // Neighbouring frames lie side by side, so only an utterance's edges need a copy.
      const int64_t from = first - context;
      const bool is_inside = from >= begin && from + reach <= end;
      for (int i = 0; i < reach && !is_inside; ++i) {
        std::copy_n(frames + std::clamp(from + i, begin, end - 1) * dim, dim, &edge[i * dim]);
      }
      const float* window = is_inside ? frames + from * dim : edge.data();
      training_kernels().project_group(tiles, window, dim, matrix.results());
      for (int f = 0; f < kGroupFrames && first + f < end; ++f) {
        std::copy_n(matrix.results(f), rows, out + (first + f) * rows);
      }
    }
  }
}

}  // namespace fastfeat
