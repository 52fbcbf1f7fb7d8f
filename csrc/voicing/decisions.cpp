#include "voicing/decisions.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace fastfeat {

void decide_voicing(const VoicingRule& rule, const float* log_energy, int64_t frames, float* out) {
  if (frames == 0) return;
  const float total = float(std::accumulate(log_energy, log_energy + frames, 0.0));
  const float threshold = rule.threshold + rule.mean_scale * total / float(frames);
  std::vector<int64_t> loud_before(frames + 1);
  for (int64_t t = 0; t < frames; ++t) {
    loud_before[t + 1] = loud_before[t] + (log_energy[t] > threshold);
  }
  for (int64_t t = 0; t < frames; ++t) {
    const int64_t begin = std::max<int64_t>(t - rule.context, 0);
    const int64_t end = std::min(t + rule.context + 1, frames);
    out[t] = float(loud_before[end] - loud_before[begin]) >= float(end - begin) * rule.proportion;
  }
}

}  // namespace fastfeat
