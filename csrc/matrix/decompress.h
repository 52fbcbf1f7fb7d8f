// Reads Kaldi's compressed matrices, to the same floats as Kaldi.
#pragma once

#include "matrix/layouts.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

template <class In, int kSteps>
void expand_evenly(const CompressedLayout& layout, const uint8_t* __restrict data,
                   float* __restrict matrix) {
  const float low = layout.low, step = float(layout.range * (1.0 / kSteps));
  const int64_t count = layout.rows * layout.columns;
  for (int64_t i = 0; i < count; ++i) matrix[i] = low + load<In>(data + i * sizeof(In)) * step;
}

// Kaldi multiplies by the span in float, then scales and adds in double.
FASTFEAT_INLINE Vec expand_bytes(Vec bytes, const float* marks) {
  const IntVec lower = bytes <= 64, upper = bytes > 192;
  const auto choose = [&](float a, float b, float c) {
    return lower ? splat(a) : upper ? splat(c) : splat(b);
  };
  const Vec begin = choose(marks[0], marks[1], marks[2]);
  const Vec rise = choose(marks[4], marks[5], marks[6]) * (bytes - choose(0, 64, 192));
  // A power of two scales exactly, so float gives the same sum; only 1 / 63 needs the doubles.
  const Vec inner = begin + rise * (lower ? splat(1.0f / 64) : splat(1.0f / 128));
  Vec outer;
  for (int lane = 0; lane < kLanes; ++lane) outer[lane] = float(marks[2] + rise[lane] * (1.0 / 63));
  return upper ? outer : inner;
}

// Columns `first` to `first + width`, a block of kLanes rows at a time.
inline void expand_strip(const CompressedLayout& layout, const uint8_t* data, int64_t first,
                         int width, float* matrix, void* scratch) {
  Vec* columns = static_cast<Vec*>(scratch);
  float* marks = reinterpret_cast<float*>(columns + kDecompressStrip);
  for (int c = 0; c < width; ++c) {
    const auto header = load<ColumnHeader>(data + (first + c) * sizeof(ColumnHeader));
    float* own = marks + 8 * c;
    for (int k = 0; k < 4; ++k) own[k] = mark_value(layout, header.marks[k]);
    for (int k = 0; k < 3; ++k) own[4 + k] = own[k + 1] - own[k];
  }
  const uint8_t* bytes = data + layout.columns * sizeof(ColumnHeader) + first * layout.rows;
  for (int64_t next = 0; next < layout.rows; next += kLanes) {
    // The last block overlaps its neighbour; a matrix shorter than a block repeats its last row.
    const int64_t row = max<int64_t>(min(next, layout.rows - kLanes), 0);
    const int last = int(min<int64_t>(layout.rows, kLanes)) - 1;
    for (int c = 0; c < width; ++c) {
      const uint8_t* in = bytes + c * layout.rows + row;
      uint8_t repeated[kLanes];
      if (last < kLanes - 1) {
        for (int lane = 0; lane < kLanes; ++lane) repeated[lane] = in[min(lane, last)];
        in = repeated;
      }
      columns[c] = expand_bytes(to_float(load_bytes(in)), marks + 8 * c);
    }
    float* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      rows[lane] = matrix + (row + min(lane, last)) * layout.columns + first;
    }
    store_rows(columns, width, rows);
  }
}

inline void decompress(const CompressedLayout& layout, const uint8_t* data, float* matrix,
                       void* scratch) {
  if (layout.packing == Packing::kWords)
    return expand_evenly<uint16_t, 65535>(layout, data, matrix);
  if (layout.packing == Packing::kBytes) return expand_evenly<uint8_t, 255>(layout, data, matrix);
  for (int64_t first = 0; first < layout.columns; first += kDecompressStrip) {
    const int width = int(min<int64_t>(kDecompressStrip, layout.columns - first));
    expand_strip(layout, data, first, width, matrix, scratch);
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
