// What the kernels of resampling, CMVN and compression are told.
#pragma once

#include <stdint.h>

namespace fastfeat {

// A polyphase filter: every `step` input samples give `phases` output samples.
struct Filter {
  static constexpr int kTapGroup = 8;
  int phases, step;
  int taps;               // A multiple of kTapGroup.
  const int32_t* firsts;  // For each phase, its first input sample within the step. Rising, by at
                          // most `step` in all.
  const float* weights;   // phases x taps
};

// A run of consecutive output samples. Input that is not given counts as zeros.
struct ResampleJob {
  const void* input;
  bool is_int16;  // Else float32.
  int64_t input_start, input_size;
  float* output;
  int64_t output_start, output_size;
};

// Features in row-major order.
struct Frames {
  const float* values;
  int64_t count, dim;
};

// The frames that apply-cmvn-sliding normalises a frame by.
struct SlidingWindow {
  int64_t size;
  int64_t least;  // At the start, if the window ends with its frame.
  bool centred, scales_variance;
};

// Kaldi's CM, CM2 and CM3.
enum class Packing { kColumnBytes = 1, kWords = 2, kBytes = 3 };

struct CompressedLayout {
  Packing packing;
  float low, range;
  int64_t rows, columns;
};

// A column's minimum, quartiles and maximum, as 16-bit steps through the matrix's range.
struct ColumnHeader {
  uint16_t marks[4];
};

static inline int64_t compressed_bytes(const CompressedLayout& layout) {
  const int64_t values = layout.rows * layout.columns;
  if (layout.packing == Packing::kWords) return 2 * values;
  if (layout.packing == Packing::kBytes) return values;
  return values + layout.columns * int64_t(sizeof(ColumnHeader));
}

static inline float mark_value(const CompressedLayout& layout, uint16_t mark) {
  return layout.low + layout.range * float(1.0 / 65535) * mark;
}

// Columns are worked on in strips, padded to a multiple of the widest lane type's bytes.
constexpr int kCompressStrip = 4, kColumnPadding = 64;

static inline int64_t padded_column(int64_t rows) {
  return (rows + kColumnPadding - 1) / kColumnPadding * kColumnPadding;
}

static inline int64_t compress_scratch_bytes(const CompressedLayout& layout) {
  if (layout.packing != Packing::kColumnBytes) return 0;
  return padded_column(layout.rows) * kCompressStrip * int64_t(sizeof(float) + sizeof(int16_t));
}

// Decompression takes this many columns at a time, with three of the widest vectors for each.
constexpr int kDecompressStrip = 64;
constexpr int64_t kDecompressScratchBytes = kDecompressStrip * 3 * 64;

}  // namespace fastfeat
