// The inner loops of fMLLR's statistics. Here the lanes hold dimensions, not frames.
#pragma once

#include "gmm/mixture.h"
#include "simd/math.h"

namespace fastfeat::FASTFEAT_ISA {

FASTFEAT_INLINE float add_lanes(Vec values) {
  Quad quads[kLanes / 4], sum{};
  store(quads, values);
  for (const Quad quad : quads) sum += quad;
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

// Each Gaussian's share of a frame. `terms` has its values, their squares, and zeros up to a whole
// vector. `shares` has room for a whole number of vectors.
inline void share_frame(const Mixture& mixture, const float* terms, float* shares) {
  const int64_t size = 2 * mixture.dim;
  float best = -__builtin_inff(), total = 0;
  for (int g = 0; g < mixture.gaussians; ++g) {
    Vec sum{};
    for (int i = 0; i < size; i += kLanes) {
      sum = multiply_add(load<Vec>(terms + i), load<Vec>(mixture.weights + g * size + i), sum);
    }
    shares[g] = mixture.constants[g] + add_lanes(sum);
    best = max(best, shares[g]);
  }
  for (int g = 0; g < mixture.gaussians; g += kLanes) {
    store(shares + g, exp(min(load<Vec>(shares + g) - best, Vec{})));
  }
  for (int g = 0; g < mixture.gaussians; ++g) total += shares[g];
  for (int g = 0; g < mixture.gaussians; ++g) shares[g] /= total;
}

// The Gaussians' weights, averaged by their shares. Writes whole vectors.
inline void blend_weights(const Mixture& mixture, const float* shares, float* blend) {
  const int64_t size = 2 * mixture.dim;
  for (int i = 0; i < size; i += kLanes) {
    Vec sum{};
    for (int g = 0; g < mixture.gaussians; ++g) {
      sum = multiply_add(splat(shares[g]), load<Vec>(mixture.weights + g * size + i), sum);
    }
    store(blend + i, sum);
  }
}

// The lower triangle of the outer product of `values`, row by row. Reads and writes whole vectors.
inline void multiply_pairs(const float* values, int size, float* products) {
  for (int row = 0; row < size; products += ++row) {
    for (int i = 0; i <= row; i += kLanes) store(products + i, values[row] * load<Vec>(values + i));
  }
}

// sums += left' * right, over `frames` rows of each.
inline void add_products(Strided left, Strided right, int frames, double* sums) {
  constexpr int kVectors = 2;
  for (int column = 0; column < right.columns; column += kVectors * kLanes) {
    for (int row = 0; row < left.columns; row += kProductRows) {
      Vec tile[kProductRows][kVectors] = {};
      for (int64_t t = 0; t < frames; ++t) {
        const float* across = right.values + t * right.stride + column;
        FASTFEAT_UNROLL
        for (int r = 0; r < kProductRows; ++r) {
          const Vec factor = splat(left.values[t * left.stride + row + r]);
          FASTFEAT_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            tile[r][v] = multiply_add(factor, load<Vec>(across + v * kLanes), tile[r][v]);
          }
        }
      }
      float found[kProductRows][kVectors * kLanes];
      FASTFEAT_UNROLL
      for (int r = 0; r < kProductRows; ++r) {
        for (int v = 0; v < kVectors; ++v) store(found[r] + v * kLanes, tile[r][v]);
      }
      const int width = min(kVectors * kLanes, right.columns - column);
      for (int r = 0; r < min(kProductRows, left.columns - row); ++r) {
        double* target = sums + int64_t(row + r) * right.columns + column;
        for (int i = 0; i < width; ++i) target[i] += found[r][i];
      }
    }
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
