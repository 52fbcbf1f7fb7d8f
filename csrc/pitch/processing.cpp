#include "pitch/processing.h"

#include <algorithm>
#include <vector>

#include "pitch/kernels.h"

namespace fastfeat {
namespace {

// The mean log pitch over any run of frames, weighted by the probability of voicing.
class WeightedMeans {
 public:
  WeightedMeans(const FrameTerms& terms, int64_t frames) : weights_(frames + 1), sums_(frames + 1) {
    for (int64_t t = 0; t < frames; ++t) {
      weights_[t + 1] = weights_[t] + terms.voicing[t];
      sums_[t + 1] = sums_[t] + double(terms.voicing[t]) * terms.log_pitch[t];
    }
  }

  float over(int64_t begin, int64_t end) const {
    return float((sums_[end] - sums_[begin]) / (weights_[end] - weights_[begin]));
  }

 private:
  std::vector<double> weights_, sums_;
};

// The slope of a regression line; the first and last values repeat past the ends.
float slope_at(const float* values, int64_t count, int64_t t, int window) {
  float sum = 0, norm = 0;
  for (int k = 1; k <= window; ++k) {
    sum += float(k) * (values[std::min(t + k, count - 1)] - values[std::max<int64_t>(t - k, 0)]);
    norm += float(2 * k * k);
  }
  return sum / norm;
}

}  // namespace

void process_pitch(const ProcessingPlan& plan, const float* raw, int64_t frames, uint64_t seed,
                   float* out) {
  const int64_t room = frames + ForwardJob::kFramesAtOnce;
  std::vector<float> memory(4 * room);
  const FrameTerms terms{&memory[0], &memory[room], &memory[2 * room], &memory[3 * room]};
  pitch_kernels().frame_terms(raw, frames, plan.noise, seed, terms);
  const WeightedMeans means(terms, frames);

  for (int64_t row = 0; row < frames + plan.delay; ++row, out += plan.dim) {
    const int64_t t = std::max<int64_t>(row - plan.delay, 0);
    if (plan.pov_column >= 0) {
      out[plan.pov_column] = plan.pov_scale * terms.pov_feature[t] + plan.pov_offset;
    }
    if (plan.normalised_column >= 0) {
      const int64_t begin = std::max<int64_t>(t - plan.left_context, 0);
      const int64_t end = std::min(t + plan.right_context + 1, frames);
      out[plan.normalised_column] =
          plan.pitch_scale * (terms.log_pitch[t] - means.over(begin, end));
    }
    if (plan.delta_column >= 0) {
      const float slope = slope_at(terms.log_pitch, frames, t, plan.delta_window);
      out[plan.delta_column] = plan.delta_scale * (slope + terms.noise[t]);
    }
    if (plan.raw_column >= 0) out[plan.raw_column] = terms.log_pitch[t];
  }
}

}  // namespace fastfeat
