// From loaded frames to their spectrum. The window multiply is unrolled four times and fused into
// the FFT's first pass, which also skips the zeros that pad a frame.
#pragma once

#include "features/fft.h"
#include "features/lookahead.h"
#include "features/window.h"

namespace fastfeat::FASTFEAT_ISA {

// Butterflies `begin` to `end` of the first pass, where only kLive quarters hold samples.
template <int kLive, class Walker>
FASTFEAT_INLINE void window_butterflies(const Plan& plan, Walker (&walkers)[4], int begin, int end,
                                        Lookahead ahead, Vec* x) {
  const int64_t q = plan.fft.size / 4;
  const float* window = plan.conditioning.window;
  const Roots roots{plan.fft.roots, 1};
  for (int64_t n = begin; n < end; ++n) {
    ahead.step(n);
    Vec v[4] = {};
    FASTFEAT_UNROLL
    for (int j = 0; j < kLive; ++j) v[j] = walkers[j].next(x[n + j * q], window[n + j * q]);
    if constexpr (kLive == 4) {
      real_butterfly(v[0] + v[2], v[1] + v[3], {v[0] - v[2], v[3] - v[1]}, x, n, q, roots);
    } else if constexpr (kLive == 3) {
      real_butterfly(v[0] + v[2], v[1], {v[0] - v[2], -v[1]}, x, n, q, roots);
    } else {
      real_butterfly(v[0], v[1], {v[0], -v[1]}, x, n, q, roots);
    }
  }
}

// For frames that reach into quarter kLive - 1.
template <int kLive, class Walker>
FASTFEAT_NOINLINE void window_pass(const Plan& plan, Vec mean, Lookahead ahead, Vec* x) {
  const int q = plan.fft.size / 4, frame_end = plan.framing.length - (kLive - 1) * q;
  Walker walkers[4];
  FASTFEAT_UNROLL
  for (int j = 0; j < kLive; ++j) walkers[j] = Walker(plan.conditioning, mean, x, j * q);
  window_butterflies<kLive>(plan, walkers, 0, frame_end, ahead, x);
  window_butterflies<kLive - 1>(plan, walkers, frame_end, q, ahead, x);
}

template <class Walker>
void start_real_fft(const Plan& plan, Vec mean, Lookahead ahead, Vec* x) {
  const int length = plan.framing.length, size = plan.fft.size;
  if (size % 4 == 0 && 4 * length > 3 * size) return window_pass<4, Walker>(plan, mean, ahead, x);
  if (size % 4 == 0 && 2 * length > size) return window_pass<3, Walker>(plan, mean, ahead, x);
  Walker walker(plan.conditioning, mean, x, 0);
  for (int i = 0; i < length; ++i) x[i] = walker.next(x[i], plan.conditioning.window[i]);
  memset(x + length, 0, (size - length) * sizeof(Vec));
  if (size % 4 == 0) real_pass<false>(x, x, size / 4, {plan.fft.roots, 1});
}

inline void windowed_spectrum(const Plan& plan, Vec mean, Lookahead ahead, Vec* x) {
  if (plan.conditioning.remove_dc || plan.conditioning.preemphasis != 0) {
    start_real_fft<EmphasisWalker>(plan, mean, ahead, x);
  } else {
    start_real_fft<PlainWalker>(plan, mean, ahead, x);
  }
  finish_real_fft(plan.fft, x);
  if (plan.fft.spectrum == Spectrum::kMagnitude) {
    const int* slots = plan.fft.slots;
    for (int bin = 0; bin <= plan.fft.size / 2; ++bin) x[slots[bin]] = sqrt(x[slots[bin]]);
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
