// Prefetches a block's output and the next block's samples. The lanes read and write far apart, in
// a pattern that the CPU's own prefetcher follows badly.
#pragma once

#include "features/plan.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// The FFT's first pass takes the steps as it goes: all at once, the requests would stall.
class Lookahead {
 public:
  static constexpr int kSamplesInAStep = 8;

  Lookahead(const Plan& plan, const Job& job, int64_t first_frame) {
    constexpr int64_t kCacheLine = 64;
    const int64_t steps = max(plan.fft.size / kSamplesInAStep, 1), width = job.is_int16 ? 2 : 4;
    const int64_t shift = plan.framing.shift;
    const int64_t end = job.start + (first_frame + kLanes - 1) * shift + plan.framing.length;
    // Integers, because the last block looks past the end of both arrays.
    samples_ = uintptr_t(job.samples) + end * width;
    samples_step_ = min(kLanes * shift * width / steps, 3 * kCacheLine);
    out_ = uintptr_t(job.out + first_frame * job.frame_stride);
    out_step_ = kLanes * job.frame_stride * int64_t(sizeof(float)) / steps;
  }

  FASTFEAT_INLINE void step() {
    prefetch(samples_ += samples_step_);
    prefetch(out_ += out_step_);
  }

 private:
  uintptr_t samples_, out_;
  int64_t samples_step_, out_step_;
};

}  // namespace fastfeat::FASTFEAT_ISA
