// From loaded frames to their spectrum. The window multiply is fused into the
// FFT's first pass, which also skips the zeros that pad a frame.
#pragma once

#include "features/coprime_fft.h"
#include "features/window.h"

namespace fastfeat::FASTFEAT_ISA {

// Butterflies `begin` to `end` of the first pass, where only kLive quarters hold samples.
template <int kLive, class Walker>
FASTFEAT_INLINE void window_butterflies(const FirstButterfly* butterflies, int64_t q,
                                        Walker (&walkers)[4], int64_t begin, int64_t end,
                                        Lookahead& ahead, Vec* x) {
  const auto butterfly = [&](int64_t n) __attribute__((always_inline)) {
    const FirstButterfly& own = butterflies[n];
    Vec v[4] = {};
    FASTFEAT_UNROLL
    for (int j = 0; j < kLive; ++j) v[j] = walkers[j].next(x[n + j * q], own.window[j]);
    Complex odd{kLive > 2 ? subtract(v[0], v[2]) : v[0], kLive > 3 ? subtract(v[3], v[1]) : -v[1]};
    odd = odd * own.root;
    x[n] = kLive > 2 ? v[0] + v[2] : v[0];
    x[n + q] = kLive > 3 ? v[1] + v[3] : v[1];
    x[n + 2 * q] = odd.re;
    x[n + 3 * q] = odd.im;
  };
  // Two at a time, so that no walker's last sample has to move to another register.
  int64_t n = begin;
  for (; n + 2 <= end; n += 2) {
    ahead.step();
    butterfly(n);
    butterfly(n + 1);
  }
  if (n < end) butterfly(n);
}

// For frames that reach into quarter kLive - 1. kQuarter is 0, or a quarter of the FFT's size.
template <int kLive, class Walker, int kQuarter = 0>
FASTFEAT_NOINLINE void window_pass(const Plan& plan, Vec mean, Lookahead ahead, Vec* x) {
  const int q = kQuarter ? kQuarter : plan.fft.size / 4;
  const int frame_end = plan.framing.length - (kLive - 1) * q;
  Walker walkers[4];
  FASTFEAT_UNROLL
  for (int j = 0; j < kLive; ++j) walkers[j] = Walker(plan.conditioning, mean, x, j * q);
  window_butterflies<kLive>(plan.fft.first_pass, q, walkers, 0, frame_end, ahead, x);
  window_butterflies<kLive - 1>(plan.fft.first_pass, q, walkers, frame_end, q, ahead, x);
}

template <class Walker>
void apply_window(const Plan& plan, Vec mean, Vec* x) {
  Walker walker(plan.conditioning, mean, x, 0);
  const float* window = plan.conditioning.window;
  for (int i = 0; i < plan.framing.length; ++i) x[i] = walker.next(x[i], window[i]);
}

inline void pad_frames(const Plan& plan, Vec* x) {
  memset(x + plan.framing.length, 0, (plan.fft.size - plan.framing.length) * sizeof(Vec));
}

template <class Walker>
void start_real_fft(const Plan& plan, Vec mean, Lookahead ahead, Vec* x) {
  const int length = plan.framing.length, size = plan.fft.size;
  if (size % 4 == 0 && 4 * length > 3 * size) {
    const auto pass = size == 512 ? window_pass<4, Walker, 128> : window_pass<4, Walker>;
    return pass(plan, mean, ahead, x);
  }
  if (size % 4 == 0 && 2 * length > size) return window_pass<3, Walker>(plan, mean, ahead, x);
  apply_window<Walker>(plan, mean, x);
  pad_frames(plan, x);
  if (size % 4 == 0) real_pass(x, size / 4, {plan.fft.roots, 1});
}

inline void windowed_spectrum(const Plan& plan, Vec mean, Lookahead ahead, Vec* x) {
  const bool is_plain = only_windows(plan.conditioning);
  if (plan.fft.column_terms) {
    if (!is_plain) apply_window<EmphasisWalker>(plan, mean, x);
    pad_frames(plan, x);
    coprime_power(plan.fft, ahead, x);
  } else {
    (is_plain ? start_real_fft<PlainWalker> : start_real_fft<EmphasisWalker>)(plan, mean, ahead, x);
    finish_real_fft(plan.fft, x);
  }
  if (plan.fft.spectrum == Spectrum::kMagnitude) {
    const int* slots = plan.fft.slots;
    for (int bin = 0; bin <= plan.fft.size / 2; ++bin) x[slots[bin]] = sqrt(x[slots[bin]]);
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
