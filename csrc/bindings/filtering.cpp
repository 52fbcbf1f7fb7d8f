#include <algorithm>

#include "bindings/bindings.h"
#include "filtering/kernels.h"

namespace fastfeat {
namespace {

// The tables of one transform.
class FftTables {
 public:
  explicit FftTables(const Array<float>& roots) {
    require(roots.ndim() == 2 && roots.shape(0) > 0 && roots.shape(1) == 2, "expected roots");
    const int size = int(roots.shape(0));
    int rest = size;
    while (rest > 1 && smallest_factor(rest) <= kLargestRadix) rest /= smallest_factor(rest);
    require(rest == 1, "the size has too large a prime factor");
    for (int bin = 0; bin < size; ++bin) {
      roots_.push_back({roots.at(bin, 0), roots.at(bin, 1)});
      slots_.push_back(complex_slot(bin, size));
    }
  }

  ComplexFft view() const { return {int(slots_.size()), roots_.data(), slots_.data()}; }

 private:
  std::vector<Root> roots_;
  std::vector<int> slots_;
};

Samples<const float> to_read(const Array<float>& array) { return {array.data(), array.size()}; }

// `gains` are rows of real and imaginary parts.
Array<float> resample_spectrally(const FftTables& forward, const FftTables& inverse, int input_hop,
                                 int output_hop, int lead, const Array<float>& gains,
                                 const Array<float>& input, int64_t output_size) {
  const SpectralFilter filter{forward.view(),
                              inverse.view(),
                              input_hop,
                              output_hop,
                              lead,
                              int(gains.size() / 2),
                              reinterpret_cast<const Root*>(gains.data())};
  require(output_hop > 0 && output_hop <= filter.inverse.size && filter.bins > 0 &&
              filter.bins <= std::min(filter.forward.size, filter.inverse.size) / 2,
          "the filter's tables do not fit together");
  Array<float> output(output_size);
  const Samples<float> out{output.mutable_data(), output_size};
  const py::gil_scoped_release unlocked;
  const FilteringKernels& kernels = filtering_kernels();
  kernels.resample(filter, to_read(input), out,
                   AlignedBytes(kernels.resample_scratch_bytes(filter)).get());
  return output;
}

Array<float> convolve(const FftTables& fft, const Array<float>& input,
                      const Array<float>& response) {
  const Convolution job{fft.view(), to_read(response)};
  require(job.fft.size % 8 == 0 && input.size() > 0 && response.size() > 0,
          "expected samples, and a transform whose size 8 divides");
  Array<float> output(input.size() + response.size() - 1);
  const Samples<float> out{output.mutable_data(), output.size()};
  const py::gil_scoped_release unlocked;
  const FilteringKernels& kernels = filtering_kernels();
  kernels.convolve(job, to_read(input), out,
                   AlignedBytes(kernels.convolve_scratch_bytes(job)).get());
  return output;
}

}  // namespace

void bind_filtering(py::module_& module) {
  py::class_<FftTables>(module, "FftTables").def(py::init<const Array<float>&>());
  module.def("resample_spectrally", &resample_spectrally);
  module.def("convolve", &convolve);
}

}  // namespace fastfeat
