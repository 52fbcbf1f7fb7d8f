#include "search/phone_loop.h"

namespace fastfeat {

std::vector<float> phone_loop_scores(const Gmms& gmms, FeatureRows features,
                                     const std::vector<int>& first_pdfs, float phone_cost,
                                     Poll& poll) {
  constexpr int kFramesBetweenPolls = 1024;
  constexpr float kUnreached = -1e30f;
  Scorer scorer(gmms, features);
  std::vector<float> gains(features.frames), totals(gmms.pdfs(), kUnreached);
  float best = 0, best_ending = phone_cost;
  for (int frame = 0; frame < features.frames; ++frame) {
    if (frame % kFramesBetweenPolls == 0) poll();
    scorer.move_to(frame);
    const float entering = best_ending - phone_cost, best_before = best;
    best = best_ending = kUnreached;
    for (size_t phone = 0; phone + 1 < first_pdfs.size(); ++phone) {
      float arriving = entering, total = kUnreached;
      for (int pdf = first_pdfs[phone]; pdf < first_pdfs[phone + 1]; ++pdf) {
        total = std::max(arriving, totals[pdf]) - best_before + scorer.log_likelihood(pdf);
        arriving = totals[pdf];
        totals[pdf] = total;
        best = std::max(best, total);
      }
      best_ending = std::max(best_ending, total);
    }
    gains[frame] = best;
  }
  return gains;
}

}  // namespace fastfeat
