// Writes Kaldi's compressed matrices, byte for byte.
#pragma once

#include "matrix/layouts.h"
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
FASTFEAT_INLINE int round_from(float x, float threshold) {
  const int whole = int(x);
  return whole + (x - float(whole) >= threshold);
}

FASTFEAT_INLINE float unit_clamp(float x) { return min(max(x, 0.0f), 1.0f); }

template <class Out, int kSteps, int kBias = 0>
FASTFEAT_INLINE void quantise(const float* __restrict values, int64_t count, float low, float range,
                              uint8_t* __restrict out) {
  constexpr float kJustAbove501 = 0x1.0083140p-1f;
  static_assert(kJustAbove501 > 0.501 && kJustAbove501 - 0x1p-24 < 0.501);
  for (int64_t i = 0; i < count; ++i) {
    const int step = round_from(unit_clamp((values[i] - low) / range) * kSteps, kJustAbove501);
    store(out + i * sizeof(Out), Out(step - kBias));
  }
}

// The values that sorting would put at two ranks, found bit by bit by counting. That is 16 passes
// of pure SIMD, where a partial sort would mispredict a branch on every other value.
inline void select_ranks(const int16_t* steps, int64_t padded, const int64_t (&ranks)[2],
                         int (&found)[2]) {
  typedef int16_t ShortVec __attribute__((vector_size(sizeof(Vec))));
  constexpr int kWidth = 2 * kLanes, kRun = 1 << 14;  // A run's count fits in 16 bits.
  found[0] = found[1] = INT16_MIN;
  for (int bit = 1 << 15; bit > 0; bit >>= 1) {
    const int16_t trial0 = int16_t(found[0] + bit), trial1 = int16_t(found[1] + bit);
    int64_t below[2] = {};
    for (int64_t run = 0; run < padded; run += kRun) {
      ShortVec count0{}, count1{};
      for (int64_t i = run; i < min(run + kRun, padded); i += kWidth) {
        const ShortVec values = load<ShortVec>(steps + i);
        count0 -= values < trial0;
        count1 -= values < trial1;
      }
      // Both counts ride in one word, so that one sum across the lanes serves both.
      const UintVec a = (UintVec)count0, b = (UintVec)count1;
      const UintVec both = ((a + (a >> 16)) & 0xffff) | ((b + (b << 16)) & 0xffff0000);
      const uint32_t total = lane_sum(both);
      below[0] += total & 0xffff;
      below[1] += total >> 16;
    }
    for (int k = 0; k < 2; ++k) found[k] += bit & -int(below[k] <= ranks[k]);
  }
}

inline ColumnHeader column_header(const CompressedLayout& layout, const float* column,
                                  int16_t* steps) {
  // Quantising keeps the order, so the marks can be chosen among 16-bit values.
  constexpr int kBias = 32768;
  const int64_t rows = layout.rows, padded = padded_column(rows);
  quantise<int16_t, 65535, kBias>(column, padded, layout.low, layout.range,
                                  reinterpret_cast<uint8_t*>(steps));
  int16_t lowest = INT16_MAX, highest = INT16_MIN;
  for (int64_t i = 0; i < padded; ++i) {
    lowest = min(lowest, steps[i]);
    highest = max(highest, steps[i]);
  }
  for (int64_t i = rows; i < padded; ++i) steps[i] = INT16_MAX;
  int quartiles[2];
  select_ranks(steps, padded, {rows < 5 ? 1 : rows / 4, rows < 5 ? 2 : rows / 4 * 3}, quartiles);

  // Marks must rise strictly. A column of under four rows has no values for the upper ones.
  const int wanted[4] = {lowest, quartiles[0], quartiles[1], highest};
  ColumnHeader header;
  for (int k = 0, previous = -1; k < 4; ++k) {
    previous = min(max(k < rows ? wanted[k] + kBias : 0, previous + 1), 65532 + k);
    header.marks[k] = uint16_t(previous);
  }
  return header;
}

// Bytes 0 to 64 span the first quarter of the values, 64 to 192 the middle half, 192 to 255 the
// rest.
inline void column_bytes(const float* __restrict column, int64_t count, const float (&marks)[4],
                         uint8_t* __restrict out) {
  const float p0 = marks[0], p25 = marks[1], p75 = marks[2], p100 = marks[3];
  for (int64_t i = 0; i < count; ++i) {
    const float value = column[i];
    const bool lower = value < p25, inner = value < p75;
    const float begin = lower ? p0 : inner ? p25 : p75, end = lower ? p25 : inner ? p75 : p100;
    const float steps = lower ? 64.0f : inner ? 128.0f : 63.0f;
    const int base = lower ? 0 : inner ? 64 : 192;
    // Marks that round to one float make this infinite, which Kaldi's cast turns into the base.
    const float position = (value - begin) / (end - begin) * steps;
    const float kept = position < 0x1p31f ? min(max(position, 0.0f), steps) : 0.0f;
    out[i] = uint8_t(base + round_from(kept, 0.5f));
  }
}

// Copies `width` (at most four) columns into rows of `strip`, padded with their last value.
inline void gather_strip(const CompressedLayout& layout, const float* first, int width,
                         float* strip) {
  const int64_t padded = padded_column(layout.rows);
  for (int64_t row = 0; row < padded; row += kLanes) {
    const float* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      rows[lane] = first + min(row + lane, layout.rows - 1) * layout.columns;
    }
    if (width == 4) {
      Vec tile[4];
      load_tile(rows, 0, tile);
      for (int i = 0; i < 4; ++i) store(strip + i * padded + row, tile[i]);
    } else {
      for (int i = 0; i < width; ++i) {
        for (int lane = 0; lane < kLanes; ++lane) strip[i * padded + row + lane] = rows[lane][i];
      }
    }
  }
}

inline void compress(const CompressedLayout& layout, const float* matrix, uint8_t* out,
                     void* scratch) {
  const int64_t count = layout.rows * layout.columns;
  if (layout.packing == Packing::kWords) {
    return quantise<uint16_t, 65535>(matrix, count, layout.low, layout.range, out);
  }
  if (layout.packing == Packing::kBytes) {
    return quantise<uint8_t, 255>(matrix, count, layout.low, layout.range, out);
  }
  const int64_t padded = padded_column(layout.rows);
  float* strip = static_cast<float*>(scratch);
  int16_t* steps = reinterpret_cast<int16_t*>(strip + 4 * padded);
  uint8_t* bytes = out + layout.columns * sizeof(ColumnHeader);
  for (int64_t c = 0; c < layout.columns; ++c) {
    if (c % 4 == 0)
      gather_strip(layout, matrix + c, int(min<int64_t>(4, layout.columns - c)), strip);
    const float* column = strip + c % 4 * padded;
    const ColumnHeader header = column_header(layout, column, steps);
    store(out + c * sizeof header, header);
    float marks[4];
    for (int k = 0; k < 4; ++k) marks[k] = mark_value(layout, header.marks[k]);
    // Whole vectors go to the scratch, so the loop has no scalar tail.
    column_bytes(column, padded, marks, reinterpret_cast<uint8_t*>(steps));
    memcpy(bytes + c * layout.rows, steps, layout.rows);
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
