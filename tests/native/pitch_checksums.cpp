// Checksums of pitch, of PLP's last stages and of voice activity.
#include <cstdio>
#include <random>
#include <vector>

#include "checksum.h"
#include "pitch/processing.h"
#include "pitch/tracker.h"
#include "plp/kernels.h"
#include "voicing/decisions.h"

namespace fastfeat {
namespace {

// A generator of its own, so that the other checks do not change these values.
std::mt19937 bits(1);

std::vector<float> uniform(size_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = low + float(bits() % 4096) * ((high - low) / 4096);
  return values;
}

void print_floats(const char* what, int which, const std::vector<float>& values) {
  print(what, which, values.data(), values.size());
}

bool check_tracker(int states, int frames, bool online) {
  const CorrelationPlan correlation{30, 11, -20, 3, 37, online ? 0.5f : 0.0f};
  const int taps = 6;
  StateTables tables{{},
                     uniform(states * taps, -0.1f, 0.3f),
                     uniform(states, 0, 0.2f),
                     uniform(states, 50, 400),
                     1e-4f};
  for (int state = 0; state < states; ++state) {
    tables.firsts.push_back(state * (correlation.lags - taps) / states);
  }
  const PitchTracker tracker(correlation, {70, online, 500}, std::move(tables));
  const auto samples = uniform(frames * correlation.shift, -9000, 9000);
  const int64_t size = int64_t(samples.size());
  std::vector<float> raw(2 * frames);
  const bool finite =
      tracker.track({samples.data(), size, frames, size - 2, frames - 3}, raw.data());
  print_floats("pitch", states, raw);
  return finite;
}

void check_processing() {
  const int frames = 101;
  const uint32_t salt = 12345;
  const ProcessingPlan plan{0, 1, 2, 3, 4, 2, 0.5f, 2, 10, 20, 7, 3, 2, {&salt, 3e-5f, 3e-11f}};
  auto raw = uniform(2 * frames, -1.1f, 1.1f);
  for (int t = 0; t < frames; ++t) raw[2 * t + 1] = 225 + 150 * raw[2 * t + 1];
  std::vector<float> out((frames + plan.delay) * plan.dim);
  process_pitch(plan, raw.data(), frames, 99, out.data());
  print_floats("processed pitch", 0, out);
}

bool check_prediction(int ceps, bool has_energy) {
  const int frames = 37, bands = 23, order = 12;
  auto cosines = uniform((order + 1) * bands, -0.02f, 0.02f);
  for (int band = 0; band < bands; ++band) cosines[band] = 0.05f;
  const auto gains = uniform(ceps, 1, 12), logs = uniform(frames * (bands + has_energy), -2, 8);
  const PredictionPlan plan{bands,       order,          ceps,        has_energy,
                            !has_energy, cosines.data(), gains.data()};
  std::vector<float> out(frames * ceps);
  const bool finite = plp_kernels().predict(plan, logs.data(), frames, out.data());
  print_floats("plp", ceps, out);
  return finite;
}

void check_voicing() {
  const auto energies = uniform(300, 0, 20);
  std::vector<float> out(energies.size());
  decide_voicing({5, 0.5f, 2, 0.6f}, energies.data(), int64_t(energies.size()), out.data());
  print_floats("voicing", 0, out);
}

}  // namespace

bool check_pitch_plp_and_vad() {
  bool good = check_tracker(5, 9, false);
  good &= check_tracker(70, 600, true);
  good &= check_tracker(530, 40, false);
  check_processing();
  good &= check_prediction(13, true);
  good &= check_prediction(3, false);
  check_voicing();
  return good;
}

}  // namespace fastfeat
