#include <algorithm>
#include <optional>

#include "bindings/bindings.h"
#include "matrix/kernels.h"

namespace fastfeat {
namespace {

Array<float> resample(const Array<int32_t>& firsts, const Array<float>& weights, int step,
                      const py::array& input, int64_t input_start, int64_t output_start,
                      int64_t output_size) {
  const int32_t *first = firsts.data(), *past = first + firsts.size();
  require(weights.ndim() == 2 && firsts.size() > 0 && weights.shape(0) == firsts.size() &&
              weights.shape(1) > 0 && weights.shape(1) % Filter::kTapGroup == 0 &&
              output_start >= 0 && step > 0 && std::is_sorted(first, past) &&
              int64_t(past[-1]) - first[0] <= step,
          "the filter's tables do not fit together");
  const bool is_int16 = Array<int16_t>::check_(input);
  require(is_int16 || Array<float>::check_(input), "expected int16 or float32 samples");
  const Filter filter{int(firsts.size()), step, int(weights.shape(1)), first, weights.data()};
  Array<float> output(output_size);
  const ResampleJob job{input.data(),          is_int16,     input_start, input.size(),
                        output.mutable_data(), output_start, output_size};
  const py::gil_scoped_release unlocked;
  const MatrixKernels& kernels = matrix_kernels();
  kernels.resample(filter, job, AlignedBytes(kernels.resample_scratch_bytes(filter)).get());
  return output;
}

Frames as_frames(const Array<float>& features) {
  require(features.ndim() == 2, "expected a matrix");
  return {features.data(), features.shape(0), features.shape(1)};
}

Array<double> cmvn_stats(const Array<float>& features, const std::optional<Array<float>>& weights) {
  const Frames frames = as_frames(features);
  require(!weights || weights->size() == frames.count, "expected a weight for each frame");
  Array<double> stats({py::ssize_t(2), py::ssize_t(frames.dim + 1)});
  double* out = stats.mutable_data();
  std::fill_n(out, stats.size(), 0.0);
  const float* weight = weights ? weights->data() : nullptr;
  const py::gil_scoped_release unlocked;
  matrix_kernels().add_cmvn_stats(frames, weight, out);
  return stats;
}

Array<float> scale_and_shift(const Array<float>& features, const Array<float>& scale,
                             const Array<float>& shift) {
  const Frames frames = as_frames(features);
  require(scale.size() == frames.dim && shift.size() == frames.dim, "expected a value a column");
  Array<float> result({features.shape(0), features.shape(1)});
  float* out = result.mutable_data();
  const py::gil_scoped_release unlocked;
  matrix_kernels().scale_and_shift(frames, scale.data(), shift.data(), out);
  return result;
}

std::pair<Array<float>, int64_t> normalise_sliding(const Array<float>& features,
                                                   const py::object& source) {
  const Frames frames = as_frames(features);
  const SlidingWindow window{field<int64_t>(source, "size"), field<int64_t>(source, "least"),
                             field<bool>(source, "centred"),
                             field<bool>(source, "scales_variance")};
  require(window.size > 0 && window.least >= 0, "the window is empty");
  Array<float> result({features.shape(0), features.shape(1)});
  float* out = result.mutable_data();
  int64_t floored;
  {
    const py::gil_scoped_release unlocked;
    std::vector<double> scratch(2 * frames.dim + 1);
    floored = matrix_kernels().normalise_sliding(frames, window, out, scratch.data());
  }
  return {result, floored};
}

py::array deltas(const Array<float>& features, const Array<float>& weights) {
  require(features.ndim() == 2 && features.size() > 0 && weights.ndim() == 2 &&
              weights.shape(1) % 2 == 1,
          "expected frames, and kernels of odd length");
  const py::ssize_t frames = features.shape(0), dim = features.shape(1), slack = isa().lanes;
  const int orders = int(weights.shape(0)), taps = int(weights.shape(1));
  Array<float> storage(frames * orders * dim + slack);
  float* out = storage.mutable_data();
  {
    const py::gil_scoped_release unlocked;
    std::vector<float> padded((frames + taps - 1) * dim + slack);
    for (py::ssize_t t = 0; t < frames + taps - 1; ++t) {
      const py::ssize_t source = std::clamp<py::ssize_t>(t - taps / 2, 0, frames - 1);
      std::copy_n(features.data() + source * dim, dim, &padded[t * dim]);
    }
    matrix_kernels().deltas(padded.data(), frames, dim, weights.data(), orders, taps, out);
  }
  return Array<float>({frames, orders * dim}, out, storage);
}

py::object extremes(const Array<float>& values) {
  require(values.size() > 0, "expected at least one value");
  float low, high;
  if (!matrix_kernels().find_extremes(values.data(), values.size(), &low, &high)) return py::none();
  return py::make_tuple(low, high);
}

CompressedLayout make_layout(int packing, float low, float range, int64_t rows, int64_t columns) {
  require(packing >= 1 && packing <= 3, "unknown packing");
  require(rows > 0 && rows <= INT32_MAX && columns > 0 && columns <= INT32_MAX, "bad matrix size");
  return {Packing(packing), low, range, rows, columns};
}

Array<uint8_t> compress(const Array<float>& matrix, int packing, float low, float range) {
  require(matrix.ndim() == 2, "expected a matrix");
  const auto layout = make_layout(packing, low, range, matrix.shape(0), matrix.shape(1));
  Array<uint8_t> packed(compressed_bytes(layout));
  uint8_t* out = packed.mutable_data();
  const py::gil_scoped_release unlocked;
  matrix_kernels().compress(layout, matrix.data(), out,
                            AlignedBytes(compress_scratch_bytes(layout)).get());
  return packed;
}

Array<float> decompress(const Array<uint8_t>& packed, int packing, float low, float range,
                        int64_t rows, int64_t columns) {
  const auto layout = make_layout(packing, low, range, rows, columns);
  require(packed.size() == compressed_bytes(layout), "the data does not have the header's size");
  Array<float> matrix({py::ssize_t(rows), py::ssize_t(columns)});
  float* out = matrix.mutable_data();
  const py::gil_scoped_release unlocked;
  matrix_kernels().decompress(layout, packed.data(), out,
                              AlignedBytes(kDecompressScratchBytes).get());
  return matrix;
}

}  // namespace

void bind_matrix(py::module_& module) {
  module.def("resample", &resample);
  module.def("cmvn_stats", &cmvn_stats);
  module.def("scale_and_shift", &scale_and_shift);
  module.def("normalise_sliding", &normalise_sliding);
  module.def("deltas", &deltas);
  module.def("extremes", &extremes);
  module.def("compress", &compress);
  module.def("decompress", &decompress);
}

}  // namespace fastfeat
