// Moves and questions across the lanes of one vector.
#pragma once

#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// Lane l of the result is lane from[l] of `values`.
FASTFEAT_INLINE IntVec permute(IntVec values, IntVec from) {
#if FASTFEAT_AVX512
  return (IntVec)_mm512_maskz_permutexvar_epi32(0xffff, (__m512i)from, (__m512i)values);
#elif FASTFEAT_AVX2
  return (IntVec)_mm256_permutevar8x32_epi32((__m256i)values, (__m256i)from);
#else
  IntVec result{};
  for (int lane = 0; lane < kLanes; ++lane) result[lane] = values[from[lane]];
  return result;
#endif
}

// Three values, repeated in each 128-bit quarter, within which a shuffle is cheap.
class SmallTable {
 public:
  FASTFEAT_INLINE SmallTable(float first, float second, float third) {
#if FASTFEAT_AVX512
    // GCC would build it in memory, even from constants, where the wide load waits for the stores.
    values_ = _mm512_maskz_broadcast_f32x4(0xffff, Quad{first, second, third});
#else
    Quad quarters[kLanes / 4];
    for (Quad& quarter : quarters) quarter = Quad{first, second, third};
    values_ = load<Vec>(quarters);
#endif
  }

  FASTFEAT_INLINE float operator[](int index) const { return values_[index]; }

  FASTFEAT_INLINE Vec operator[](IntVec index) const {
#if FASTFEAT_AVX512
    return _mm512_maskz_permutevar_ps(0xffff, values_, (__m512i)index);
#elif FASTFEAT_AVX2
    return _mm256_permutevar_ps(values_, (__m256i)index);
#else
    return index == 0 ? splat(values_[0]) : index == 1 ? splat(values_[1]) : splat(values_[2]);
#endif
  }

 private:
  Vec values_;
};

// Bit l is set if lane l is at most `limit`.
FASTFEAT_INLINE uint32_t lanes_up_to(Vec values, float limit) {
#if FASTFEAT_AVX512
  return _mm512_cmp_ps_mask(values, splat(limit), _CMP_LE_OQ);
#elif FASTFEAT_AVX2
  return _mm256_movemask_ps((Vec)(values <= limit));
#elif FASTFEAT_LANES == 4 && defined(__SSE2__)
  return _mm_movemask_ps((Vec)(values <= limit));
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= uint32_t(values[lane] <= limit) << lane;
  return bits;
#endif
}

FASTFEAT_INLINE IntVec lane_numbers() {
  IntVec numbers{};
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

FASTFEAT_INLINE float lowest_lane(Vec values) {
  Quad quads[kLanes / 4];
  store(quads, values);
  Quad low = quads[0];
  for (int q = 1; q < kLanes / 4; ++q) low = min(low, quads[q]);
  return min(min(low[0], low[2]), min(low[1], low[3]));
}

}  // namespace fastfeat::FASTFEAT_ISA
