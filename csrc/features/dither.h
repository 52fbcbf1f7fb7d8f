// Counter-based dither: a hash of (seed, frame, sample), so chunks and threads cannot change it.
#pragma once

#include "features/plan.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

struct NoNoise {
  FASTFEAT_INLINE Vec add_to(Vec sample, int) const { return sample; }
};

class Noise {
 public:
  Noise(const Dither& dither, uint64_t seed, const int64_t* frames) : dither_(dither) {
    uint32_t masks[kLanes], multipliers[kLanes];
    const uint64_t stream = mix(seed);
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint64_t key = mix(stream + uint64_t(frames[lane]) * kGoldenRatio);
      masks[lane] = uint32_t(key);
      multipliers[lane] = uint32_t(key >> 32) | 1;
    }
    mask_ = load<UintVec>(masks);
    multiplier_ = load<UintVec>(multipliers);
  }

  FASTFEAT_INLINE Vec add_to(Vec sample, int index) const {
    UintVec hash = (mask_ ^ dither_.salts[index]) * multiplier_;
    hash = (hash ^ (hash >> 16)) * uint32_t(kGoldenRatio >> 32);
    const Vec bell = to_float(alternating_byte_sum(hash));
    return sample + bell * (dither_.linear + dither_.cubic * (bell * bell));
  }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  // SplitMix64.
  static uint64_t mix(uint64_t x) {
    x += kGoldenRatio;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  Dither dither_;
  UintVec mask_, multiplier_;
};

}  // namespace fastfeat::FASTFEAT_ISA
