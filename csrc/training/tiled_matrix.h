// Lays a matrix out as the training kernels read it.
#pragma once

#include <algorithm>

#include "training/kernels.h"

namespace fastfeat {

class TiledMatrix {
 public:
  TiledMatrix(int most_rows, int columns)
      : columns_(1 + columns),
        values_(sizeof(float) * padded(most_rows) * columns_),
        results_(sizeof(float) * padded(most_rows) * kGroupFrames) {}

  // A row is its offset, then its weights. Rows that only fill the last tile get `filler`.
  Tiles load(int rows, const float* offsets, const float* weights, float filler) {
    float* values = static_cast<float*>(values_.get());
    width_ = padded(rows);
    std::fill_n(values, width_ * columns_, 0.0f);
    for (int64_t row = 0; row < width_; ++row) {
      float* lane = values + (row - row % lanes_) * columns_ + row % lanes_;
      lane[0] = row < rows ? offsets[row] : filler;
      if (row >= rows) continue;
      for (int i = 1; i < columns_; ++i) lane[i * lanes_] = *weights++;
    }
    return {int(width_ / lanes_), columns_, values};
  }

  // Room for what a kernel makes of one frame of a group.
  float* results(int frame = 0) { return static_cast<float*>(results_.get()) + frame * width_; }

 private:
  int64_t padded(int64_t rows) const { return (rows + lanes_ - 1) / lanes_ * lanes_; }

  const int lanes_ = isa().lanes;
  const int columns_;
  int64_t width_ = 0;
  AlignedBytes values_, results_;
};

}  // namespace fastfeat
