#include "training/kernels.h"

#include "simd/math.h"

namespace fastfeat::FASTFEAT_ISA {
namespace {

// Most of a mixture's Gaussians have less of a frame than this, and are passed over.
constexpr float kLeastShare = 1e-6f;

const Vec* columns_of(const Tiles& tiles, int tile) {
  return reinterpret_cast<const Vec*>(tiles.values) + int64_t(tile) * tiles.columns;
}

void store_group(const Tiles& tiles, int tile, const Vec* results, float* rows) {
  FASTFEAT_UNROLL
  for (int f = 0; f < kGroupFrames; ++f) {
    store(rows + (int64_t(f) * tiles.count + tile) * kLanes, results[f]);
  }
}

void project_group(const Tiles& tiles, const float* frames, int stride, float* out) {
  for (int tile = 0; tile < tiles.count; ++tile) {
    const Vec* columns = columns_of(tiles, tile);
    Vec sums[kGroupFrames];
    for (Vec& sum : sums) sum = columns[0];
    for (int i = 0; i + 1 < tiles.columns; ++i) {
      FASTFEAT_UNROLL
      for (int f = 0; f < kGroupFrames; ++f) {
        sums[f] = multiply_add(splat(frames[f * stride + i]), columns[1 + i], sums[f]);
      }
    }
    store_group(tiles, tile, sums, out);
  }
}

void score_group(const Tiles& tiles, const float* frames, float* scores) {
  const int dim = tiles.columns / 2;
  for (int tile = 0; tile < tiles.count; ++tile) {
    const Vec* columns = columns_of(tiles, tile);
    Vec sums[kGroupFrames];
    for (Vec& sum : sums) sum = columns[0];
    for (int d = 0; d < dim; ++d) {
      const Vec linear = columns[1 + d], quadratic = columns[1 + dim + d];
      FASTFEAT_UNROLL
      for (int f = 0; f < kGroupFrames; ++f) {
        const Vec x = splat(frames[f * dim + d]);
        sums[f] = multiply_add(x, multiply_add(x, quadratic, linear), sums[f]);
      }
    }
    store_group(tiles, tile, sums, scores);
  }
}

// Turns log-likelihoods into shares that sum to one. Returns the log of their sum.
float normalise(Vec* scores, int count) {
  Vec highest = scores[0], totals{};
  for (int i = 1; i < count; ++i) highest = max(highest, scores[i]);
  float best = highest[0], total = 0;
  for (int lane = 1; lane < kLanes; ++lane) best = max(best, highest[lane]);
  for (int i = 0; i < count; ++i) totals += scores[i] = exp(scores[i] - best);
  for (int lane = 0; lane < kLanes; ++lane) total += totals[lane];
  for (int i = 0; i < count; ++i) scores[i] *= 1 / total;
  return best + __builtin_logf(total);
}

void share_group(const Tiles& tiles, const float* frames, float* shares, float* log_likelihoods) {
  score_group(tiles, frames, shares);
  Vec* rows = reinterpret_cast<Vec*>(shares);
  for (int f = 0; f < kGroupFrames; ++f) {
    log_likelihoods[f] = normalise(rows + int64_t(f) * tiles.count, tiles.count);
  }
}

void add_frame(const MixtureSums& mixture, const float* shares, const float* frame) {
  const int64_t dim = mixture.dim;
  for (int g = 0; g < mixture.gaussians; ++g) {
    if (!(shares[g] >= kLeastShare)) continue;
    const double share = shares[g];
    double* row = mixture.rows + g * (1 + 2 * dim);
    double* __restrict sums = row + 1;
    double* __restrict squares = sums + dim;
    row[0] += share;
    for (int64_t d = 0; d < dim; ++d) {
      const double weighted = share * frame[d];
      sums[d] += weighted;
      squares[d] += weighted * frame[d];
    }
  }
}

}  // namespace

const TrainingKernels training_kernels_table = {project_group, share_group, add_frame};

}  // namespace fastfeat::FASTFEAT_ISA
