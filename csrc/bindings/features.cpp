#include <initializer_list>
#include <memory>
#include <string>

#include "bindings/bindings.h"
#include "features/engine.h"
#include "features/kernels.h"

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

// A whole signal's features in one step. On a second of audio, Python's steps around `run` would
// take a quarter of the time.
struct Int16Call {
  const Engine& engine;
  int64_t offset, slack, shift;
  uint64_t seed;
  float scale;
  py::handle array_type = py::type::handle_of(py::array());

  // None for anything but a plain array of one channel, and if the features are not finite.
  py::object operator()(const py::handle& sound) const {
    if (!py::type::handle_of(sound).is(array_type) || !Array<int16_t>::check_(sound)) {
      return py::none();
    }
    const auto samples = py::reinterpret_borrow<py::array>(sound);
    if (samples.ndim() != 1 || uintptr_t(samples.data()) % sizeof(int16_t)) return py::none();
    const py::ssize_t frames = std::max<int64_t>(samples.size() + slack, 0) / shift;
    Array<float> out({frames, py::ssize_t(engine.dim())});
    const Job job{samples.data(), true, samples.size(),     scale,        offset, 0,
                  frames,         seed, out.mutable_data(), engine.dim(), 1};
    bool is_finite;
    {
      const py::gil_scoped_release unlocked;
      is_finite = engine.run(job);
    }
    return is_finite ? py::object(std::move(out)) : py::none();
  }
};

// A plain function is the quickest to call. It keeps the engine alive.
py::cpp_function int16_call(const py::object& engine, const py::object& plan, uint64_t seed,
                            float scale) {
  const Int16Call call{engine.cast<const Engine&>(),
                       field<int64_t>(plan, "offset"),
                       field<int64_t>(plan, "slack"),
                       field<int64_t>(plan, "shift"),
                       seed,
                       scale};
  require(call.shift > 0, "the frame shift must be positive");
  return py::cpp_function([engine, call](const py::handle& sound) { return call(sound); });
}

void limit_range(py::array_t<float, py::array::c_style> features, float range) {
  float* values = features.mutable_data();
  const int64_t count = features.size();
  const py::gil_scoped_release unlocked;
  feature_kernels().limit_range(values, count, range);
}

}  // namespace

void bind_features(py::module_& module) {
  module.def("limit_range", &limit_range, py::arg().noconvert(), py::arg());
  py::class_<Engine>(module, "Engine")
      .def(py::init(&make_engine), py::arg("plan"))
      .def("int16_call", &int16_call)
      .def("run", &run, py::arg("jobs"), py::arg("threads"));
}

}  // namespace fastfeat
