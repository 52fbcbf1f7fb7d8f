// DC removal, pre-emphasis, the window multiply and the frame's energy.
#pragma once

#include "features/frames.h"

namespace fastfeat::FASTFEAT_ISA {

// Walks along the loaded frames and yields their windowed samples. Walkers are cheap: the FFT's
// first pass runs four of them side by side, so the windowed frame is never stored.
class EmphasisWalker {
 public:
  EmphasisWalker() = default;
  EmphasisWalker(const Conditioning& conditioning, Vec mean, const Vec* signal, int start)
      : minus_mean_(-mean),
        previous_(signal[max(start - 1, 0)] - mean),
        preemphasis_(conditioning.preemphasis) {}

  FASTFEAT_INLINE Vec next(Vec sample, float window) {
    const Vec centred = sample + minus_mean_;  // A sum can take its sample from memory.
    const Vec emphasised = centred - preemphasis_ * previous_;
    previous_ = centred;
    return emphasised * window;
  }

 private:
  Vec minus_mean_{}, previous_{};
  float preemphasis_ = 0;
};

// For plans with neither DC removal nor pre-emphasis.
struct PlainWalker {
  PlainWalker() = default;
  PlainWalker(const Conditioning&, Vec, const Vec*, int) {}
  FASTFEAT_INLINE Vec next(Vec sample, float window) { return sample * window; }
};

template <class Term>
FASTFEAT_INLINE Vec sum_of_squares(int length, Term term) {
  return sum_terms(length, [&](int i) {
    const Vec value = term(i);
    return value * value;
  });
}

inline Vec frame_energy(const Plan& plan, Vec mean, const Vec* signal) {
  const int length = plan.framing.length;
  if (plan.energy.source == EnergySource::kNone) return Vec{};
  if (plan.energy.source == EnergySource::kRaw) {
    return sum_of_squares(length, [&](int i) { return signal[i] - mean; });
  }
  EmphasisWalker walker(plan.conditioning, mean, signal, 0);
  const float* window = plan.conditioning.window;
  return sum_of_squares(length, [&](int i) { return walker.next(signal[i], window[i]); });
}

}  // namespace fastfeat::FASTFEAT_ISA
