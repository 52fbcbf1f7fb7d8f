// Log-likelihoods of a block of frames under one Gaussian mixture, one frame in each lane.
#pragma once

#include "gmm/mixture.h"
#include "simd/math.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr int kBlockFrames = kVectorsPerBlock * kLanes;

// Transposes `count` frames into `block`: dim rows of values, then dim rows of their squares.
inline void load_feature_block(const float* frames, int count, int dim, float* block) {
  const float* rows[kBlockFrames];
  for (int t = 0; t < kBlockFrames; ++t) rows[t] = frames + int64_t(min(t, count - 1)) * dim;
  for (int d = 0; dim < 4 && d < dim; ++d) {
    for (int t = 0; t < kBlockFrames; ++t) block[d * kBlockFrames + t] = rows[t][d];
  }
  for (int first = 0; dim >= 4 && first < kBlockFrames; first += kLanes) {
    for (int next = 0; next < dim; next += 4) {
      const int d = min(next, dim - 4);  // The last tile may overlap its neighbour.
      Vec tile[4];
      load_tile(rows + first, d, tile);
      for (int i = 0; i < 4; ++i) store(block + (d + i) * kBlockFrames + first, tile[i]);
    }
  }
  const int size = dim * kBlockFrames;
  for (int i = 0; i < size; ++i) block[size + i] = block[i] * block[i];
}

// Several Gaussians at once share each load of the frames, and hide one another's latency.
template <int kVectors, int kCount>
FASTFEAT_INLINE void score_gaussians(const Mixture& mixture, int first, int count, const Vec* block,
                                     Vec* out) {
  if constexpr (kCount > 1) {
    if (count < kCount)
      return score_gaussians<kVectors, kCount - 1>(mixture, first, count, block, out);
  }
  const int64_t terms = 2 * mixture.dim;
  const float* weights = mixture.weights + first * terms;
  Vec sums[kCount][kVectors];
  for (int g = 0; g < kCount; ++g) {
    for (Vec& sum : sums[g]) sum = splat(mixture.constants[first + g]);
  }
  for (int64_t i = 0; i < terms; ++i, block += kVectorsPerBlock) {
    // A large model is not in the cache, so the next Gaussians are fetched meanwhile.
    prefetch(uintptr_t(weights) + (terms + i) * kCount * sizeof(float));
    FASTFEAT_UNROLL
    for (int g = 0; g < kCount; ++g) {
      const Vec weight = splat(weights[g * terms + i]);
      FASTFEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[g][v] = multiply_add(block[v], weight, sums[g][v]);
    }
  }
  for (int g = 0; g < kCount; ++g) {
    for (int v = 0; v < kVectors; ++v) out[(first + g) * kVectors + v] = sums[g][v];
  }
}

// Scores the first kVectors of a block. `scratch` has room for a block of scores for each Gaussian.
template <int kVectors>
void score_mixture(const Mixture& mixture, const float* frames, float* scores, float* scratch) {
  // Twelve sums fill the registers of AVX2; fewer than eight leave the multipliers waiting.
  constexpr int kMost = kVectors == 1 ? 10 : 6;
  const Vec* block = reinterpret_cast<const Vec*>(frames);
  Vec* parts = reinterpret_cast<Vec*>(scratch);
  const int count = mixture.gaussians;
  for (int first = 0, groups = (count + kMost - 1) / kMost; groups > 0; --groups) {
    const int size = (count - first) / groups;
    score_gaussians<kVectors, kMost>(mixture, first, size, block, parts);
    first += size;
  }
  Vec best[kVectors], sums[kVectors] = {};
  for (int v = 0; v < kVectors; ++v) best[v] = parts[v];
  for (int g = 1; g < count; ++g) {
    for (int v = 0; v < kVectors; ++v) best[v] = max(best[v], parts[g * kVectors + v]);
  }
  for (int g = 0; g < count; ++g) {
    for (int v = 0; v < kVectors; ++v) sums[v] += exp(parts[g * kVectors + v] - best[v]);
  }
  for (int v = 0; v < kVectors; ++v) store(scores + v * kLanes, best[v] + log(sums[v]));
}

}  // namespace fastfeat::FASTFEAT_ISA
