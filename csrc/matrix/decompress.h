// Reads Kaldi's compressed matrices, to the same floats as Kaldi.
#pragma once

#include "matrix/column_scale.h"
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
FASTFEAT_INLINE Vec expand_bytes(IntVec bytes, const ColumnScale& scale) {
  const SmallTable step_sizes(1.0f / 64, 1.0f / 128, 0);
  const IntVec is_upper = bytes > 192, stretch = stretch_of(bytes > 64, is_upper);
  const Vec steps = to_float(bytes) - first_bytes()[stretch];
  const Vec rise = scale.spans[stretch] * steps;
  // A power of two scales exactly, so float gives the same sum; only 1 / 63 needs the doubles.
  const Vec inner = scale.begins[stretch] + rise * step_sizes[stretch];
  Vec upper;
  for (int lane = 0; lane < kLanes; ++lane) {
    upper[lane] = float(scale.begins[2] + rise[lane] * (1.0 / 63));
  }
  return is_upper ? upper : inner;
}

// Columns `first` to `first + width`, a block of kLanes rows at a time.
inline void expand_strip(const CompressedLayout& layout, const uint8_t* data, int64_t first,
                         int width, float* matrix, void* scratch) {
  static_assert(kDecompressStrip * (sizeof(Vec) + sizeof(ColumnScale)) <= kDecompressScratchBytes);
  Vec* columns = static_cast<Vec*>(scratch);
  auto* scales = reinterpret_cast<ColumnScale*>(columns + kDecompressStrip);
  for (int c = 0; c < width; ++c) {
    scales[c] = column_scale(layout, load<ColumnHeader>(data + (first + c) * sizeof(ColumnHeader)));
  }
  const uint8_t* bytes = data + layout.columns * sizeof(ColumnHeader) + first * layout.rows;
  int64_t height = layout.rows;
  // A matrix shorter than a block repeats its last row.
  const int last = int(min<int64_t>(height, kLanes)) - 1;
  uint8_t repeated[kDecompressStrip * kLanes];
  if (height < kLanes) {
    for (int i = 0; i < width * kLanes; ++i) {
      repeated[i] = bytes[i / kLanes * height + min(i % kLanes, last)];
    }
    bytes = repeated;
    height = kLanes;
  }
  for (int64_t next = 0; next < height; next += kLanes) {
    const int64_t row = min(next, height - kLanes);  // The last block overlaps its neighbour.
    for (int c = 0; c < width; ++c) {
      columns[c] = expand_bytes(load_bytes(bytes + c * height + row), scales[c]);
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
