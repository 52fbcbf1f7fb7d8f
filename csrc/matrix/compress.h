// Writes Kaldi's compressed matrices, byte for byte.
#pragma once

#include "matrix/column_scale.h"
#include "matrix/quartiles.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

// Returns false if a value is not finite.
inline bool find_extremes(const float* values, int64_t count, float* low, float* high) {
  Vec lows = splat(values[0]), highs = lows, probe{};
  const auto include = [&](Vec value) {
    lows = min(value, lows);
    highs = max(value, highs);
    probe = (Vec)((UintVec)probe | (UintVec)(value - value));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) include(load<Vec>(values + i));
  for (; i < count; ++i) include(splat(values[i]));
  *low = *high = values[0];
  for (int lane = 0; lane < kLanes; ++lane) {
    *low = min(lows[lane], *low);
    *high = max(highs[lane], *high);
  }
  return is_finite(probe);
}

// Rounds x >= 0 up from `threshold`. Kaldi adds 0.499 or 0.5 in double and truncates; comparing
// the exact fraction gives the same integer without leaving float.
FASTFEAT_INLINE IntVec round_from(Vec x, float threshold) {
  const IntVec whole = truncate(x);
  return whole - (x - to_float(whole) >= threshold);
}

// To even steps through the matrix's range.
template <class Out, int kSteps, int kBias = 0>
void quantise(const CompressedLayout& layout, const float* values, int64_t count, void* out) {
  constexpr float kJustAbove501 = 0x1.0083140p-1f;
  static_assert(kJustAbove501 > 0.501 && kJustAbove501 - 0x1p-24 < 0.501);
  const auto steps_of = [low = layout.low, range = layout.range](const float* first) {
    const Vec share = clamp((load<Vec>(first) - low) / range, splat(1));
    return round_from(share * float(kSteps), kJustAbove501) - kBias;
  };
  uint8_t* bytes = static_cast<uint8_t*>(out);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    store_narrowed<Out>(bytes + i * sizeof(Out), steps_of(values + i));
  }
  if (i == count) return;
  float last_values[kLanes] = {};
  Out last_steps[kLanes];
  memcpy(last_values, values + i, (count - i) * sizeof(float));
  store_narrowed<Out>(last_steps, steps_of(last_values));
  memcpy(bytes + i * sizeof(Out), last_steps, (count - i) * sizeof(Out));
}

inline void column_bytes(const float* column, int64_t padded, ColumnScale scale, uint8_t* out) {
  const SmallTable steps_in_stretch(64, 128, 63);
  for (int64_t i = 0; i < padded; i += kLanes) {
    const Vec values = load<Vec>(column + i);
    const IntVec stretch = stretch_of(values >= scale.begins[1], values >= scale.begins[2]);
    const Vec steps = steps_in_stretch[stretch];
    const Vec share = (values - scale.begins[stretch]) / scale.spans[stretch];
    const Vec position = share * steps;
    // Marks that round to one float make this infinite, which Kaldi's cast turns into no steps.
    const Vec kept = (Vec)((IntVec)clamp(position, steps) & (position < 0x1p31f));
    const IntVec first = truncate(first_bytes()[stretch]);
    store_narrowed<uint8_t>(out + i, first + round_from(kept, 0.5f));
  }
}

// Copies `width` columns into rows of `strip`, padded with their last value.
inline void gather_strip(const CompressedLayout& layout, const float* first, int width,
                         float* strip) {
  const int64_t padded = padded_column(layout.rows), columns = layout.columns;
  const float* rows[kLanes];
  for (int lane = 0; lane < kLanes; ++lane)
    rows[lane] = first + min<int64_t>(lane, layout.rows - 1) * columns;
  int64_t row = 0;
  for (; width == kCompressStrip && row + kLanes <= layout.rows; row += kLanes) {
    Vec tile[kCompressStrip];
    load_tile(rows, row * columns, tile);
    for (int c = 0; c < kCompressStrip; ++c) store(strip + c * padded + row, tile[c]);
  }
  for (int c = 0; c < width; ++c) {
    float* column = strip + c * padded;
    for (int64_t i = row; i < layout.rows; ++i) column[i] = first[i * columns + c];
    const float last = column[layout.rows - 1];
    for (int64_t i = layout.rows; i < padded; ++i) column[i] = last;
  }
}

// Columns `first` to `first + width`.
inline void compress_strip(const CompressedLayout& layout, const float* matrix, int64_t first,
                           int width, uint8_t* out, void* scratch) {
  const int64_t padded = padded_column(layout.rows);
  float* strip = static_cast<float*>(scratch);
  int16_t* steps = reinterpret_cast<int16_t*>(strip + kCompressStrip * padded);
  gather_strip(layout, matrix + first, width, strip);
  // Quantising keeps the order, so the marks can be chosen among 16-bit values.
  quantise<int16_t, 65535, kStepBias>(layout, strip, width * padded, steps);
  ColumnHeader headers[kCompressStrip];
  find_marks(steps, layout.rows, width, headers);
  memcpy(out + first * sizeof(ColumnHeader), headers, width * sizeof(ColumnHeader));

  uint8_t* bytes = out + layout.columns * sizeof(ColumnHeader) + first * layout.rows;
  uint8_t* padded_bytes = reinterpret_cast<uint8_t*>(steps);
  for (int c = 0; c < width; ++c) {
    column_bytes(strip + c * padded, padded, column_scale(layout, headers[c]), padded_bytes);
    memcpy(bytes + c * layout.rows, padded_bytes, layout.rows);
  }
}

inline void compress(const CompressedLayout& layout, const float* matrix, uint8_t* out,
                     void* scratch) {
  const int64_t count = layout.rows * layout.columns;
  if (layout.packing == Packing::kWords)
    return quantise<uint16_t, 65535>(layout, matrix, count, out);
  if (layout.packing == Packing::kBytes) return quantise<uint8_t, 255>(layout, matrix, count, out);
  for (int64_t first = 0; first < layout.columns; first += kCompressStrip) {
    const int width = int(min<int64_t>(kCompressStrip, layout.columns - first));
    compress_strip(layout, matrix, first, width, out, scratch);
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
