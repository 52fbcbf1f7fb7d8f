// The marks of compressed columns: each one's minimum, quartiles and maximum.
#pragma once

#include "matrix/layouts.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// Steps are held less this, since SIMD compares signed values.
constexpr int kStepBias = 32768;

struct Quartiles {
  int lower, upper;
};

// How many steps lie below each of two values.
FASTFEAT_INLINE Quartiles count_below(const int16_t* steps, int64_t padded, Quartiles trial) {
  typedef int16_t ShortVec __attribute__((vector_size(sizeof(Vec))));
  constexpr int kRun = 1 << 14;  // A run's count fits in 16 bits.
  Quartiles below{};
  for (int64_t run = 0; run < padded; run += kRun) {
    ShortVec lower{}, upper{};
    for (int64_t row = run; row < min(run + kRun, padded); row += kColumnPadding) {
      FASTFEAT_UNROLL
      for (int i = 0; i < kColumnPadding; i += 2 * kLanes) {
        const ShortVec values = load<ShortVec>(steps + row + i);
        lower -= values < int16_t(trial.lower);
        upper -= values < int16_t(trial.upper);
      }
    }
    // Both counts ride in one word, so that one sum across the lanes serves both.
    const UintVec a = (UintVec)lower, b = (UintVec)upper;
    const uint32_t both = lane_sum(((a + (a >> 16)) & 0xffff) | ((b + (b << 16)) & 0xffff0000));
    below.lower += both & 0xffff;
    below.upper += both >> 16;
  }
  return below;
}

// The steps that sorting would put at the quartiles, found bit by bit by counting. That is 16
// passes of pure SIMD, where a partial sort would mispredict a branch on every other value.
// The columns take turns, so that no pass waits for the count of the one before it.
inline void find_quartiles(const int16_t* steps, int64_t rows, int width, Quartiles* found) {
  const int64_t padded = padded_column(rows);
  const Quartiles rank = rows < 5 ? Quartiles{1, 2} : Quartiles{int(rows / 4), int(rows / 4 * 3)};
  for (int c = 0; c < width; ++c) found[c] = {INT16_MIN, INT16_MIN};
  for (int bit = 1 << 15; bit > 0; bit >>= 1) {
    for (int c = 0; c < width; ++c) {
      const Quartiles trial{found[c].lower + bit, found[c].upper + bit};
      const Quartiles below = count_below(steps + c * padded, padded, trial);
      found[c].lower += bit & -int(below.lower <= rank.lower);
      found[c].upper += bit & -int(below.upper <= rank.upper);
    }
  }
}

// Marks must rise strictly. A column of under four rows has no values for the upper ones.
inline ColumnHeader rising_marks(const int (&wanted)[4], int64_t rows) {
  ColumnHeader header;
  for (int k = 0, previous = -1; k < 4; ++k) {
    previous = min(max(k < rows ? wanted[k] + kStepBias : 0, previous + 1), 65532 + k);
    header.marks[k] = uint16_t(previous);
  }
  return header;
}

// `steps` has `width` columns, each padded with its last value. The padding is overwritten.
inline void find_marks(int16_t* steps, int64_t rows, int width, ColumnHeader* headers) {
  const int64_t padded = padded_column(rows);
  int16_t lowest[kCompressStrip], highest[kCompressStrip];
  for (int c = 0; c < width; ++c) {
    int16_t* column = steps + c * padded;
    int16_t low = INT16_MAX, high = INT16_MIN;
    for (int64_t i = 0; i < padded; ++i) {
      low = min(low, column[i]);
      high = max(high, column[i]);
    }
    lowest[c] = low;
    highest[c] = high;
    for (int64_t i = rows; i < padded; ++i) column[i] = INT16_MAX;
  }
  Quartiles quartiles[kCompressStrip];
  find_quartiles(steps, rows, width, quartiles);
  for (int c = 0; c < width; ++c) {
    headers[c] =
        rising_marks({lowest[c], quartiles[c].lower, quartiles[c].upper, highest[c]}, rows);
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
