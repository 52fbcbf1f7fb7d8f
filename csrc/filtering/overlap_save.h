// Resampling and convolution by overlap-save, with one block of the signal in each lane.
//
// The filters are real, so a complex transform carries two blocks at once: one as its real part and
// one as its imaginary part. Swapping the two parts before and after makes it the inverse.
#pragma once

#include "features/fft.h"
#include "filtering/kernels.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

// Vectors for one part of a transform. The extra ones keep parts out of each other's cache sets.
inline int64_t part_size(const ComplexFft& fft) { return (fft.size + 3) / 4 * 4 + 5; }

inline void transform(const ComplexFft& fft, Span z) {
  Complex pairs[kLargestRadix];
  complex_fft<false>(z, fft.size, {fft.roots, 1}, pairs);
}

inline Span swapped(Span z) { return {z.im, z.re}; }

// Lane l of `out` takes `size` samples from first + l * hop. `spare` has room for as many vectors.
inline void load_blocks(Samples<const float> in, int64_t first, int64_t hop, int size, Vec* out,
                        Vec* spare) {
  size = (size + 3) / 4 * 4;
  const float* rows[kLanes];
  for (int lane = 0; lane < kLanes; ++lane, first += hop) {
    const int64_t begin = min<int64_t>(max<int64_t>(-first, 0), size);
    const int64_t end = max(min<int64_t>(in.size - first, size), begin);
    if (end - begin == size) {
      rows[lane] = in.values + first;
      continue;
    }
    float* padded = reinterpret_cast<float*>(spare) + lane * size;
    memset(padded, 0, size * sizeof(float));
    if (end > begin)
      memcpy(padded + begin, in.values + first + begin, (end - begin) * sizeof(float));
    rows[lane] = padded;
  }
  for (int at = 0; at < size; at += 4) {
    Vec tile[4];
    load_tile(rows, at, tile);
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) out[at + i] = tile[i];
  }
}

// Stores the lanes of values[slots[i]], for i below `hop`, end to end from `first`.
inline void store_blocks(const Vec* values, const int* slots, int hop, Samples<float> out,
                         int64_t first, Vec* spare) {
  constexpr int kColumns = 64;
  const int64_t room = min<int64_t>(out.size - first, int64_t(hop) * kLanes);
  if (room <= 0) return;
  const int whole = int(room / hop);
  float* cut = reinterpret_cast<float*>(spare);  // The lanes that do not fit go here.
  for (int at = 0; at < hop; at += kColumns) {
    const int count = min(hop - at, kColumns);
    Vec columns[kColumns];
    for (int i = 0; i < count; ++i) columns[i] = values[slots[at + i]];
    float* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      rows[lane] =
          (lane < whole ? out.values + first + lane * hop : cut + (lane > whole) * hop) + at;
    }
    store_rows(columns, count, rows);
  }
  memcpy(out.values + first + whole * hop, cut, (room - whole * hop) * sizeof(float));
}

inline int64_t resample_scratch_bytes(const SpectralFilter& filter) {
  return sizeof(Vec) * 4 * max(part_size(filter.forward), part_size(filter.inverse));
}

inline void resample_spectrally(const SpectralFilter& filter, Samples<const float> in,
                                Samples<float> out, void* scratch) {
  const ComplexFft &forward = filter.forward, &inverse = filter.inverse;
  const int64_t part = max(part_size(forward), part_size(inverse));
  const Span x{static_cast<Vec*>(scratch), static_cast<Vec*>(scratch) + part}, y = x + 2 * part;
  const int in_hop = filter.input_hop, out_hop = filter.output_hop;
  for (int64_t block = 0; block * out_hop < out.size; block += 2 * kLanes) {
    const int64_t first = block * in_hop - filter.lead;
    load_blocks(in, first, in_hop, forward.size, x.re, y.re);
    load_blocks(in, first + kLanes * in_hop, in_hop, forward.size, x.im, y.re);
    transform(forward, x);

    y.set(0, x[forward.slots[0]] * filter.gains[0]);
    for (int bin = 1; bin < filter.bins; ++bin) {
      const Root gain = filter.gains[bin], mirrored{gain.re, -gain.im};
      y.set(bin, x[forward.slots[bin]] * gain);
      y.set(inverse.size - bin, x[forward.slots[forward.size - bin]] * mirrored);
    }
    for (int bin = filter.bins; bin <= inverse.size - filter.bins; ++bin) y.set(bin, Complex{});

    transform(inverse, swapped(y));
    store_blocks(y.re, inverse.slots, out_hop, out, block * out_hop, x.re);
    store_blocks(y.im, inverse.slots, out_hop, out, (block + kLanes) * out_hop, x.re);
  }
}

// A response is cut into parts, and a block's output sums part p times the block p before it.
// So that the lanes can be shifted by p, each bin has a row of its values in consecutive blocks.
struct ConvolutionScratch {
  int parts, groups;  // The parts fill this many vectors.
  Span x, y;
  Span response;  // `groups` vectors for each bin, in the transform's own order.
  Span history;   // `groups + 1` vectors for each bin. The last holds the latest blocks.
  int64_t vectors;

  ConvolutionScratch(const Convolution& job, void* memory) {
    const int64_t size = job.fft.size, hop = size / 2;
    parts = int((job.response.size + hop - 1) / hop);
    groups = (parts + kLanes - 1) / kLanes;
    vectors = 0;
    const auto take = [&](int64_t count) {
      Vec* first = memory ? static_cast<Vec*>(memory) + vectors : nullptr;
      vectors += 2 * count;
      return Span{first, first ? first + count : nullptr};
    };
    x = take(part_size(job.fft));
    y = take(part_size(job.fft));
    response = take(size * groups);
    history = take(size * (groups + 1));
  }
};

inline int64_t convolve_scratch_bytes(const Convolution& job) {
  return sizeof(Vec) * ConvolutionScratch(job, nullptr).vectors;
}

inline void transform_response(const Convolution& job, const ConvolutionScratch& scratch) {
  const int size = job.fft.size, hop = size / 2;
  const Span x = scratch.x;
  for (int group = 0; group < scratch.groups; ++group) {
    load_blocks(job.response, int64_t(group) * kLanes * hop, hop, hop, x.re, scratch.y.re);
    memset(x.re + hop, 0, hop * sizeof(Vec));
    memset(x.im, 0, size * sizeof(Vec));
    transform(job.fft, x);
    for (int64_t slot = 0; slot < size; ++slot) {
      scratch.response.set(slot * scratch.groups + group, x[slot] * (1.0f / size));
    }
  }
}

// Adds the blocks in `x` to the history, and replaces them with their filtered spectra.
inline void apply_response(int size, const ConvolutionScratch& scratch) {
  const int groups = scratch.groups;
  for (int64_t slot = 0; slot < size; ++slot) {
    const Span row = scratch.history + slot * (groups + 1);
    row.set(groups, scratch.x[slot]);
    const auto floats = [](const Vec* vectors) { return reinterpret_cast<const float*>(vectors); };
    const float *re = floats(row.re + groups), *im = floats(row.im + groups);
    const Span response = scratch.response + slot * groups;
    Complex sum{};
    for (int part = 0; part < scratch.parts; ++part) {
      const Root weight{floats(response.re)[part], floats(response.im)[part]};
      sum = sum + Complex{load<Vec>(re - part), load<Vec>(im - part)} * weight;
    }
    scratch.x.set(slot, sum);
    for (int group = 0; group < groups; ++group) row.set(group, row[group + 1]);
  }
}

// The real parts go through the first half of the output, and the imaginary parts through the
// second, which they start early enough to have filled the history.
inline void convolve(const Convolution& job, Samples<const float> in, Samples<float> out,
                     void* memory) {
  const ConvolutionScratch scratch(job, memory);
  const int size = job.fft.size, hop = size / 2;
  const Span x = scratch.x, y = scratch.y;
  transform_response(job, scratch);
  memset(scratch.history.re, 0, 2 * sizeof(Vec) * size * (scratch.groups + 1));

  const int64_t blocks = (out.size + hop - 1) / hop, run_in = scratch.parts - 1;
  const int64_t second_start = max<int64_t>(blocks - run_in + 1, 0) / 2;
  const Samples<float> first_half{out.values, min((second_start + run_in) * hop, out.size)};
  for (int64_t block = 0; block < second_start + run_in; block += kLanes) {
    load_blocks(in, (block - 1) * hop, hop, size, x.re, y.re);
    load_blocks(in, (second_start + block - 1) * hop, hop, size, x.im, y.re);
    transform(job.fft, x);
    apply_response(size, scratch);
    for (int bin = 0; bin < size; ++bin) y.set(bin, x[job.fft.slots[bin]]);
    transform(job.fft, swapped(y));
    // What the second half gives too early is overwritten by the first.
    store_blocks(y.im, job.fft.slots + hop, hop, out, (second_start + block) * hop, x.re);
    store_blocks(y.re, job.fft.slots + hop, hop, first_half, block * hop, x.re);
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
