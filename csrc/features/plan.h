// What the kernels are told: plain structs that point into tables owned by an Engine.
#pragma once

#include <stdint.h>

namespace fastfeat {

enum class Edges { kZeros, kSymmetric, kReflect };
enum class Spectrum { kPower, kMagnitude, kComplex };
enum class EnergySource { kNone, kRaw, kWindowed };

struct Framing {
  int length;
  int64_t shift;
  Edges edges;
  float preemphasis;  // Over the whole signal, before it is cut into frames.
};

struct Dither {
  const uint32_t* salts;  // One for each sample of a frame; null for no dither.
  float linear, cubic;    // Shape a sum of four random bytes into Gaussian noise.
};

struct Conditioning {
  bool remove_dc;
  float preemphasis;
  const float* window;
};

static inline bool only_windows(const Conditioning& conditioning) {
  return !conditioning.remove_dc && conditioning.preemphasis == 0;
}

struct Root {
  float re, im;
};

// The non-zero weights of a matrix. Rows are interleaved in groups, so that their sums overlap.
struct SparseMatrix {
  static constexpr int kGroup = 4;
  struct Term {
    int offset;  // Of the input vector, in floats.
    float weight;
  };
  int rows;
  const int* lengths;  // Terms in each row of a group; shorter rows are padded with zeros.
  const Term* terms;
};

// What butterfly n of the first pass needs, side by side so that one pointer reaches it all.
struct FirstButterfly {
  float window[4];  // Of sample n in each quarter of the transform.
  Root root;
};

struct Fft {
  int size;
  const Root* roots;  // exp(-2 pi i k / size) for every k below size.
  int spare;          // Vectors of room that the transform needs beyond its size.
  Spectrum spectrum;
  const int* slots;  // Where the transform leaves each of its size / 2 + 1 bins.
  const FirstButterfly* first_pass = nullptr;
  // Null unless coprime_fft.h applies. `row_slots` is where a row's transform leaves each bin.
  const SparseMatrix::Term* column_terms = nullptr;
  const int* row_slots = nullptr;
};

constexpr int kCoprimeRows = 16;

// The prime that a transform splits off when 4 does not divide its size.
static inline int smallest_factor(int size) {
  for (int factor = 2; factor * factor <= size; ++factor) {
    if (size % factor == 0) return factor;
  }
  return size;
}

// Where a complex transform leaves a bin. Follows the recursion in fft.h.
static inline int complex_slot(int bin, int size) {
  if (size == 1) return 0;
  if (size % 4 == 0 && bin % 2 == 1) {
    return size / 4 * (bin % 4 == 1 ? 2 : 3) + complex_slot(bin / 4, size / 4);
  }
  const int radix = smallest_factor(size);
  return bin % radix * (size / radix) + complex_slot(bin / radix, size / radix);
}

// A matrix with few zeros, in strips of rows that share each load of the input.
struct StripMatrix {
  static constexpr int kStrip = 8;
  int rows, columns;     // No rows means no matrix.
  const float* weights;  // By strip, then column, then row. The last strip is padded with zeros.
};

// scale * log(y < threshold ? floor : y) + offset, where y = x + add.
struct Log {
  bool enabled;
  float add, threshold, floor, scale, offset;
};

struct Energy {
  EnergySource source;
  float floor;
  int column;  // The log energy replaces this column of the output.
};

struct Plan {
  Framing framing;
  Dither dither;
  Conditioning conditioning;
  Fft fft;
  SparseMatrix filterbank;
  Log log;
  StripMatrix output;
  Energy energy;
  int dim;
};

// A run of consecutive frames of one signal.
struct Job {
  const void* samples;
  bool is_int16;
  int64_t num_samples;
  float scale;
  int64_t start;        // Where the first frame begins; may be negative.
  int64_t first_frame;  // Its number in the utterance, which seeds its dither.
  int64_t num_frames;
  uint64_t seed;
  float* out;
  int64_t frame_stride, column_stride;  // Of `out`; one of the two is 1.
};

}  // namespace fastfeat
