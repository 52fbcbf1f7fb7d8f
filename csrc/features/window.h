// DC removal, pre-emphasis, the window multiply and the frame's energy.
#pragma once

#include "features/plan.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// Walks along the loaded frames and yields their windowed samples. Walkers are cheap: the FFT's
// first pass runs four of them side by side, so the windowed frame is never stored.
class EmphasisWalker {
 public:
  EmphasisWalker() = default;
  EmphasisWalker(const Conditioning& conditioning, Vec mean, const Vec* signal, int start)
      : mean_(mean),
        previous_(signal[max(start - 1, 0)] - mean),
        preemphasis_(conditioning.preemphasis) {}

  FASTFEAT_INLINE Vec next(Vec sample, float window) {
    const Vec centred = sample - mean_;
    const Vec emphasised = centred - preemphasis_ * previous_;
    previous_ = centred;
    return emphasised * window;
  }

 private:
  Vec mean_{}, previous_{};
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
  Vec sums[4] = {};
  const auto add = [&](int at, int i) {
    const Vec value = term(at + i);
    sums[i] += value * value;
  };
  int at = 0;
  for (; at + 4 <= length; at += 4) {
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) add(at, i);
  }
  FASTFEAT_UNROLL
  for (int i = 0; i < 3; ++i) {
    if (at + i < length) add(at, i);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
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
