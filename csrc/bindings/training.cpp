#include <algorithm>

#include "bindings/bindings.h"
#include "training/accumulation.h"
#include "training/projection.h"

namespace fastfeat {
namespace {

template <class T>
Array<T> zeros(std::vector<py::ssize_t> shape) {
  return py::module_::import("numpy").attr("zeros")(shape, py::dtype::of<T>());
}

// Writes the rows of `out` that `bounds` covers.
void project_frames(const Array<float>& frames, const Array<int64_t>& bounds,
                    const Array<float>& weights, const Array<float>& offsets,
                    py::array_t<float, py::array::c_style> out) {
  require(frames.ndim() == 2 && weights.ndim() == 2 && out.ndim() == 2 && frames.shape(1) > 0 &&
              weights.shape(1) % (2 * frames.shape(1)) == frames.shape(1) &&
              offsets.size() == weights.shape(0) && out.shape(0) == frames.shape(0) &&
              out.shape(1) == weights.shape(0),
          "the projection does not fit the frames");
  const int64_t *begin = bounds.data(), *end = begin + bounds.size();
  require(begin < end && std::is_sorted(begin, end) && *begin >= 0 && end[-1] <= frames.shape(0),
          "an utterance lies outside the frames");
  const Projection projection{int(frames.shape(1)), int(weights.shape(0)),
                              int(weights.shape(1) / frames.shape(1) / 2), weights.data(),
                              offsets.data()};
  float* results = out.mutable_data();
  const py::gil_scoped_release unlocked;
  project(projection, frames.data(), begin, end - begin - 1, results);
}

ScoringTables checked_tables(const Array<int64_t>& first_gaussians, const Array<float>& constants,
                             const Array<float>& weights) {
  const int64_t *begin = first_gaussians.data(), *end = begin + first_gaussians.size();
  require(weights.ndim() == 2 && weights.shape(1) > 0 && weights.shape(1) % 2 == 0 &&
              constants.size() == weights.shape(0) && end - begin > 1 && *begin == 0 &&
              end[-1] == constants.size() &&
              std::adjacent_find(begin, end, std::greater_equal<>()) == end,
          "the Gaussians' tables do not fit together");
  return {int(end - begin - 1), int(weights.shape(1) / 2), begin, constants.data(), weights.data()};
}

LabelledFrames checked_frames(const ScoringTables& tables, const Array<int32_t>& pdfs,
                              const Array<float>& scored, const Array<float>& summed) {
  for (const Array<float>* frames : {&scored, &summed}) {
    require(
        frames->ndim() == 2 && frames->shape(0) == pdfs.size() && frames->shape(1) == tables.dim,
        "the frames do not fit the model or the alignment");
  }
  const auto is_known = [&](int32_t pdf) { return pdf < tables.pdfs; };
  require(std::all_of(pdfs.data(), pdfs.data() + pdfs.size(), is_known), "there is no such pdf");
  return {pdfs.size(), pdfs.data(), scored.data(), summed.data()};
}

// Returns (the Gaussians' moments, each frame's log-likelihood).
py::tuple accumulate_gaussians(const Array<int64_t>& first_gaussians, const Array<float>& constants,
                               const Array<float>& weights, const Array<int32_t>& pdfs,
                               const Array<float>& scored, const Array<float>& summed) {
  const ScoringTables tables = checked_tables(first_gaussians, constants, weights);
  const LabelledFrames frames = checked_frames(tables, pdfs, scored, summed);
  auto moments = zeros<double>({constants.size(), 1 + 2 * tables.dim});
  auto scores = zeros<float>({pdfs.size()});
  double* out = moments.mutable_data();
  float* log_likelihoods = scores.mutable_data();
  {
    const py::gil_scoped_release unlocked;
    accumulate(tables, frames, out, log_likelihoods);
  }
  return py::make_tuple(moments, scores);
}

Array<float> score_labelled_frames(const Array<int64_t>& first_gaussians,
                                   const Array<float>& constants, const Array<float>& weights,
                                   const Array<int32_t>& pdfs, const Array<float>& scored) {
  const ScoringTables tables = checked_tables(first_gaussians, constants, weights);
  const LabelledFrames frames = checked_frames(tables, pdfs, scored, scored);
  auto scores = zeros<float>({pdfs.size()});
  float* log_likelihoods = scores.mutable_data();
  {
    const py::gil_scoped_release unlocked;
    accumulate(tables, frames, nullptr, log_likelihoods);
  }
  return scores;
}

}  // namespace

void bind_training(py::module_& module) {
  module.def("project_frames", &project_frames, py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg().noconvert());
  module.def("accumulate_gaussians", &accumulate_gaussians);
  module.def("score_labelled_frames", &score_labelled_frames);
}

}  // namespace fastfeat
