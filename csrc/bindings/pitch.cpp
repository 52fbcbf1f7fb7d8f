// The features that no plan expresses: pitch, PLP's last stages and voice activity.
#include <memory>

#include "bindings/bindings.h"
#include "pitch/processing.h"
#include "pitch/tracker.h"
#include "plp/kernels.h"
#include "voicing/decisions.h"

namespace fastfeat {
namespace {

// Written in place, so it is never converted.
using Output = py::array_t<float, py::array::c_style>;

bool has_shape(const py::array& array, py::ssize_t rows, py::ssize_t columns) {
  return array.ndim() == 2 && array.shape(0) == rows && array.shape(1) == columns;
}

// Reads a fastfeat.features.pitch_plan.TrackerPlan.
std::unique_ptr<PitchTracker> make_tracker(const py::object& plan) {
  CorrelationPlan correlation;
  correlation.window = field<int>(plan, "window");
  correlation.shift = field<int>(plan, "shift");
  correlation.offset = field<int>(plan, "offset");
  correlation.first_lag = field<int>(plan, "first_lag");
  correlation.lags = field<int>(plan, "lags");
  correlation.preemphasis = field<float>(plan, "preemphasis");
  const py::object rule = plan.attr("ballast"), states = plan.attr("states");
  const BallastRule ballast{field<float>(rule, "factor"), field<bool>(rule, "online"),
                            field<int>(rule, "revised_below")};
  StateTables tables;
  tables.firsts = to_vector<int32_t>(states.attr("firsts"));
  tables.weights = to_vector<float>(states.attr("weights"));
  tables.handicaps = to_vector<float>(states.attr("handicaps"));
  tables.hertz = to_vector<float>(states.attr("hertz"));
  tables.step_cost = field<float>(states, "step_cost");
  return std::make_unique<PitchTracker>(correlation, ballast, std::move(tables));
}

bool track(const PitchTracker& tracker, const Array<float>& samples, int64_t early_size,
           int64_t early_frames, Output out) {
  require(out.ndim() == 2 && out.shape(1) == 2, "the output has the wrong shape");
  const PitchSignal signal{samples.data(), samples.size(), out.shape(0), early_size, early_frames};
  require(early_size <= signal.size && early_frames <= signal.frames, "the early part is too long");
  float* values = out.mutable_data();
  const py::gil_scoped_release unlocked;
  return tracker.track(signal, values);
}

// Reads a fastfeat.features.pitch_plan.ProcessingPlan.
void process(const py::object& source, const Array<float>& raw, uint64_t seed, Output out) {
  ProcessingPlan plan{};
  plan.dim = field<int>(source, "dim");
  const auto column = [&](const char* name) {
    const int number = field<int>(source, name);
    require(number < plan.dim, "a column is out of range");
    return number;
  };
  plan.pov_column = column("pov_column");
  plan.normalised_column = column("normalised_column");
  plan.delta_column = column("delta_column");
  plan.raw_column = column("raw_column");
  plan.pov_scale = field<float>(source, "pov_scale");
  plan.pov_offset = field<float>(source, "pov_offset");
  plan.pitch_scale = field<float>(source, "pitch_scale");
  plan.delta_scale = field<float>(source, "delta_scale");
  plan.left_context = field<int>(source, "left_context");
  plan.right_context = field<int>(source, "right_context");
  plan.delta_window = field<int>(source, "delta_window");
  plan.delay = field<int>(source, "delay");
  require(plan.left_context >= 0 && plan.right_context >= 0 && plan.delay >= 0, "negative context");
  std::vector<uint32_t> salts;
  if (const py::object noise = source.attr("noise"); !noise.is_none()) {
    salts = to_vector<uint32_t>(noise.attr("salts"));
    plan.noise = {salts.data(), field<float>(noise, "linear"), field<float>(noise, "cubic")};
  }
  const int64_t frames = raw.size() / 2;
  require(frames > 0 && has_shape(out, frames + plan.delay, plan.dim), "the shapes do not fit");
  float* values = out.mutable_data();
  const py::gil_scoped_release unlocked;
  process_pitch(plan, raw.data(), frames, seed, values);
}

// Reads a fastfeat.features.plp_plan.PredictionPlan.
bool predict(const py::object& source, const Array<float>& logs, Output out) {
  const auto cosines = field<Array<float>>(source, "cosines");
  const auto gains = field<Array<float>>(source, "gains");
  require(cosines.ndim() == 2 && logs.ndim() == 2, "expected matrices");
  PredictionPlan plan;
  plan.bands = int(cosines.shape(1));
  plan.order = int(cosines.shape(0)) - 1;
  plan.ceps = int(gains.size());
  plan.has_energy = field<bool>(source, "has_energy");
  plan.c0_last = field<bool>(source, "c0_last");
  plan.cosines = cosines.data();
  plan.gains = gains.data();
  require(plan.order <= PredictionPlan::kMaxOrder && plan.ceps > 0 && plan.ceps <= plan.order + 1,
          "the order is out of range");
  const int64_t frames = logs.shape(0);
  require(logs.shape(1) == plan.bands + plan.has_energy && has_shape(out, frames, plan.ceps),
          "the shapes do not fit");
  float* values = out.mutable_data();
  const py::gil_scoped_release unlocked;
  return plp_kernels().predict(plan, logs.data(), frames, values);
}

// Reads a fastfeat.features.vad_options.VoicingOptions.
Array<float> decide(const py::object& options, const Array<float>& log_energy) {
  VoicingRule rule;
  rule.threshold = field<float>(options, "vad_energy_threshold");
  rule.mean_scale = field<float>(options, "vad_energy_mean_scale");
  rule.context = field<int>(options, "vad_frames_context");
  rule.proportion = field<float>(options, "vad_proportion_threshold");
  require(rule.context >= 0, "negative context");
  Array<float> out(log_energy.size());
  decide_voicing(rule, log_energy.data(), log_energy.size(), out.mutable_data());
  return out;
}

}  // namespace

void bind_pitch(py::module_& module) {
  py::class_<PitchTracker>(module, "PitchTracker")
      .def(py::init(&make_tracker), py::arg("plan"))
      .def("track", &track, py::arg("samples"), py::arg("early_size"), py::arg("early_frames"),
           py::arg("out").noconvert());
  module.def("process_pitch", &process, py::arg("plan"), py::arg("raw"), py::arg("seed"),
             py::arg("out").noconvert());
  module.def("predict_cepstra", &predict, py::arg("plan"), py::arg("logs"),
             py::arg("out").noconvert());
  module.def("decide_voicing", &decide, py::arg("options"), py::arg("log_energy"));
}

}  // namespace fastfeat
