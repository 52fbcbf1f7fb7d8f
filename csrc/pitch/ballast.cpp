#include "pitch/ballast.h"

#include <algorithm>
#include <cmath>

namespace fastfeat {
namespace {

class RunningVariance {
 public:
  explicit RunningVariance(const float* samples) : samples_(samples) {}

  // Of the first `count` samples. The count never falls from one call to the next.
  double up_to(int64_t count) {
    for (; seen_ < count; ++seen_) {
      const double sample = samples_[seen_];
      sum_ += sample;
      squares_ += sample * sample;
    }
    const double size = double(std::max<int64_t>(seen_, 1)), mean = sum_ / size;
    return squares_ / size - mean * mean;
  }

 private:
  const float* samples_;
  int64_t seen_ = 0;
  double sum_ = 0, squares_ = 0;
};

}  // namespace

std::vector<float> frame_ballasts(const BallastRule& rule, const CorrelationPlan& plan,
                                  const PitchSignal& signal) {
  const auto ballast = [&](double variance) {
    const double energy = variance * plan.window, value = energy * energy * rule.factor;
    return value < 1e38 ? float(value) : INFINITY;
  };
  RunningVariance variance(signal.samples);
  std::vector<float> ballasts(signal.frames);
  if (rule.online) {
    for (int64_t frame = 0; frame < signal.frames; ++frame) {
      const int64_t end = plan.offset + frame * plan.shift + plan.span();
      ballasts[frame] = ballast(variance.up_to(std::min(end, signal.size)));
    }
    return ballasts;
  }
  const double early = variance.up_to(signal.early_size);
  const double whole = variance.up_to(signal.size);
  const bool poor = std::abs(early - whole) > 0.01 * (early + whole);
  const bool revised = poor && signal.early_frames < rule.revised_below;
  std::fill(ballasts.begin(), ballasts.end(), ballast(whole));
  if (!revised) std::fill_n(ballasts.begin(), signal.early_frames, ballast(early));
  return ballasts;
}

}  // namespace fastfeat
