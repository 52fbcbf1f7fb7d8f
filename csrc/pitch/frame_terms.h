// The functions of one frame's NCCF and pitch that processing needs, one frame in each lane.
#pragma once

#include "features/dither.h"
#include "pitch/pitch_plan.h"
#include "simd/exponential.h"

namespace fastfeat::FASTFEAT_ISA {

// The paper's (1.0001 - NCCF)^0.15 - 1, which is distributed roughly as a Gaussian.
FASTFEAT_INLINE Vec pov_feature(Vec nccf) {
  return unfused_exp(0.15f * log((1.0f - nccf) + 1e-4f)) - 1.0f;
}

// The paper's fit of the probability of voicing.
FASTFEAT_INLINE Vec voicing_probability(Vec nccf) {
  const Vec a = max(nccf, -nccf);
  const Vec log_odds = -5.2f + 5.4f * unfused_exp(7.5f * (a - 1.0f)) + 4.8f * a -
                       2.0f * unfused_exp(-10.0f * a) + 4.2f * unfused_exp(20.0f * (a - 1.0f));
  return 1.0f / (1.0f + unfused_exp(-log_odds));
}

// `raw` is frames x (NCCF, pitch).
inline void frame_terms(const float* raw, int64_t frames, const Dither& noise, uint64_t seed,
                        const FrameTerms& terms) {
  for (int64_t first = 0; first < frames; first += kLanes) {
    int64_t numbers[kLanes];
    float nccfs[kLanes], pitches[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      numbers[lane] = min(first + lane, frames - 1);
      nccfs[lane] = raw[2 * numbers[lane]];
      pitches[lane] = raw[2 * numbers[lane] + 1];
    }
    const Vec nccf = min(max(load<Vec>(nccfs), splat(-1)), splat(1));
    store(terms.log_pitch + first, log(load<Vec>(pitches)));
    store(terms.pov_feature + first, pov_feature(nccf));
    store(terms.voicing + first, voicing_probability(nccf));
    store(terms.noise + first, noise.salts ? Noise(noise, seed, numbers).add_to(Vec{}, 0) : Vec{});
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
