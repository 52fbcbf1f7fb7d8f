// The hot loops of filters that are too long to apply tap by tap.
#pragma once

#include "dispatch.h"
#include "features/plan.h"

namespace fastfeat {

// No size may have a larger prime factor.
constexpr int kLargestRadix = 13;

struct ComplexFft {
  int size;
  const Root* roots;  // exp(-2 pi i k / size) for every k below size.
  const int* slots;   // Where the transform leaves each bin.
};

// Samples outside it count as zeros when it is read, and are dropped when it is written.
template <class Sample>
struct Samples {
  Sample* values;
  int64_t size;
};

// Changes the rate by forward.size : inverse.size.
struct SpectralFilter {
  ComplexFft forward, inverse;
  int input_hop, output_hop;  // A block's first `output_hop` results are kept.
  int lead;                   // The samples that a block holds before the time of those results.
  int bins;                   // At most half of either size.
  const Root* gains;          // For each bin. They undo the lead, and divide by forward.size.
};

// Blocks and parts of the response are half as long as the transform.
struct Convolution {
  ComplexFft fft;
  Samples<const float> response;
};

struct FilteringKernels {
  int64_t (*resample_scratch_bytes)(const SpectralFilter&);
  void (*resample)(const SpectralFilter&, Samples<const float> in, Samples<float> out,
                   void* scratch);

  int64_t (*convolve_scratch_bytes)(const Convolution&);
  void (*convolve)(const Convolution&, Samples<const float> in, Samples<float> out, void* scratch);
};

FASTFEAT_DISPATCH(FilteringKernels, filtering_kernels)

}  // namespace fastfeat
