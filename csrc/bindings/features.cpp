#include <initializer_list>
#include <memory>
#include <string>

#include "bindings/bindings.h"
#include "features/engine.h"

namespace fastfeat {
namespace {

// `names` are in the order of the enumerators.
template <class Enum>
Enum choice(const py::handle& object, const char* name, std::initializer_list<const char*> names) {
  const auto value = field<std::string>(object, name);
  for (size_t i = 0; i < names.size(); ++i) {
    if (value == names.begin()[i]) return Enum(i);
  }
  throw std::invalid_argument("the plan has an unknown " + std::string(name));
}

Array<float> optional_matrix(const py::handle& plan, const char* name) {
  if (plan.attr(name).is_none()) return Array<float>(std::vector<py::ssize_t>{0, 0});
  return field<Array<float>>(plan, name);
}

DenseMatrix view(const Array<float>& matrix) {
  require(matrix.ndim() == 2, "expected a matrix");
  return {matrix.data(), int(matrix.shape(0)), int(matrix.shape(1))};
}

// Reads a fastfeat.features.plan.Plan.
std::unique_ptr<Engine> make_engine(const py::object& source) {
  Plan plan{};
  Tables tables;
  plan.framing.shift = field<int64_t>(source, "shift");
  require(plan.framing.shift > 0, "the frame shift must be positive");
  plan.framing.edges = choice<Edges>(source, "edges", {"zeros", "symmetric", "reflect"});
  plan.framing.preemphasis = field<float>(source, "signal_preemphasis");
  plan.conditioning.remove_dc = field<bool>(source, "remove_dc");
  plan.conditioning.preemphasis = field<float>(source, "preemphasis");
  plan.fft.spectrum = choice<Spectrum>(source, "spectrum", {"power", "magnitude", "complex"});
  if (const py::object dither = source.attr("noise"); !dither.is_none()) {
    tables.salts = to_vector<uint32_t>(dither.attr("salts"));
    plan.dither = {nullptr, field<float>(dither, "linear"), field<float>(dither, "cubic")};
  }
  if (const py::object log = source.attr("log"); !log.is_none()) {
    const auto get = [&](const char* name) { return field<float>(log, name); };
    plan.log = {true, get("add"), get("threshold"), get("floor"), get("scale"), get("offset")};
  }
  if (const py::object energy = source.attr("energy"); !energy.is_none()) {
    plan.energy = {field<bool>(energy, "raw") ? EnergySource::kRaw : EnergySource::kWindowed,
                   field<float>(energy, "floor"), field<int>(energy, "column")};
  }
  tables.window = to_vector<float>(source.attr("window"));
  const auto parts = to_vector<float>(source.attr("roots"));
  for (size_t i = 0; i + 1 < parts.size(); i += 2) tables.roots.push_back({parts[i], parts[i + 1]});
  const auto filterbank = optional_matrix(source, "filterbank");
  const auto output = optional_matrix(source, "output");
  tables.filterbank = view(filterbank);
  tables.output = view(output);
  return std::make_unique<Engine>(plan, std::move(tables));
}

// Reads (samples, out, start, first_frame, seed, scale). `out` is (frames, dim), in either order.
Job make_job(const py::tuple& request, int dim) {
  Job job;
  job.is_int16 = Array<int16_t>::check_(request[0]);
  require(job.is_int16 || Array<float>::check_(request[0]), "expected int16 or float32 samples");
  require(py::array_t<float>::check_(request[1]), "expected float32 output");
  const auto samples = py::reinterpret_borrow<py::array>(request[0]);
  auto out = py::reinterpret_borrow<py::array>(request[1]);
  require(out.ndim() == 2 && out.shape(1) == dim, "the output has the wrong shape");
  job.samples = samples.data();
  job.num_samples = samples.size();
  job.out = static_cast<float*>(out.mutable_data());
  job.num_frames = out.shape(0);
  job.frame_stride = out.strides(0) / py::ssize_t(sizeof(float));
  job.column_stride = dim == 1 ? 1 : out.strides(1) / py::ssize_t(sizeof(float));
  require(job.num_frames <= 1 || job.frame_stride == 1 || job.column_stride == 1,
          "the output must be contiguous along one axis");
  job.start = request[2].cast<int64_t>();
  job.first_frame = request[3].cast<int64_t>();
  job.seed = request[4].cast<uint64_t>();
  job.scale = request[5].cast<float>();
  return job;
}

bool run(const Engine& engine, const py::sequence& requests, int threads) {
  std::vector<Job> jobs;
  for (const py::handle request : requests) {
    jobs.push_back(make_job(request.cast<py::tuple>(), engine.dim()));
  }
  const py::gil_scoped_release unlocked;
  return engine.run(jobs, threads);
}

}  // namespace

void bind_features(py::module_& module) {
  py::class_<Engine>(module, "Engine")
      .def(py::init(&make_engine), py::arg("plan"))
      .def("run", &run, py::arg("jobs"), py::arg("threads"));
}

}  // namespace fastfeat
