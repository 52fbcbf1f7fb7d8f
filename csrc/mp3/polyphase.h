// The synthesis filter bank: each time slot's 32 subbands become 32 samples.
//
// The standard's vector V holds a slot's DCT-II, S, twice over with changes of sign. Written with S
// alone, sample j is a sum over the last 16 slots of D[32 age + j] times S[16 + j] at even ages and
// -S[16 - j] at odd ones. Sample 32 - j has -S[16 + j] and -S[16 - j], so they are made together.
#pragma once

#include "mp3/hybrid.h"
#include "simd/opaque.h"

namespace fastfeat::FASTFEAT_ISA::layer3 {

constexpr int kEarlierSlots = 15;
constexpr int kSlotsAtOnce = kLanes == 16 ? 9 : 6;  // Their sums fill the registers.

inline FASTFEAT_NOINLINE void transform_slots(Vec* x) {
  for (int slot = 0; slot < kSlots; ++slot) {
    Vec values[kSubbands];
    FASTFEAT_UNROLL_WHOLLY
    for (int i = 0; i < kSubbands; ++i) values[i] = x[kSlots * i + slot];
    dct2(values);
    FASTFEAT_UNROLL_WHOLLY
    for (int i = 0; i < kSubbands; ++i) x[kSlots * i + slot] = values[i];
  }
}

// One output of the DCT through the granule's slots, and those before them.
struct Timeline {
  FASTFEAT_INLINE Timeline(const Vec* __restrict own, float* __restrict carry) {
    FASTFEAT_UNROLL_WHOLLY
    for (int slot = 0; slot < kSlots; ++slot) {
      const int earlier = slot - (kSlots - kEarlierSlots);
      values[kEarlierSlots + slot] = own[slot];
      if (earlier >= 0) values[earlier] = from_granule_before(own + slot, carry[earlier]);
    }
  }

  Vec values[kEarlierSlots + kSlots];
};

// The sums start from zero, so that none of them is -0 in one batch and 0 in another.
inline FASTFEAT_NOINLINE void window_slots(const float (*weights)[2], const Timeline& at_even_ages,
                                           const Timeline& at_odd_ages, Vec* first, Vec* second) {
  for (int start = 0; start < kSlots; start += kSlotsAtOnce) {
    Vec firsts[kSlotsAtOnce] = {}, seconds[kSlotsAtOnce] = {};
    const auto add = [&](const Timeline& timeline, int age) __attribute__((always_inline)) {
      const Vec* values = opaque(timeline.values + kEarlierSlots + start - age);
      FASTFEAT_UNROLL
      for (int i = 0; i < kSlotsAtOnce; ++i) {
        firsts[i] = opaque(firsts[i] + values[i] * weights[age][0]);
        seconds[i] = opaque(seconds[i] + values[i] * weights[age][1]);
      }
    };
    FASTFEAT_UNROLL
    for (int age = 0; age < 16; age += 2) {
      add(at_even_ages, age);
      add(at_odd_ages, age + 1);
    }
    FASTFEAT_UNROLL
    for (int i = 0; i < kSlotsAtOnce; ++i)
      second[start + i] = seconds[i], first[start + i] = firsts[i];
  }
}

// Takes x[18 * subband + slot], and leaves the samples in the batch.
inline void polyphase_filter(const Tables& tables, Vec* x, Batch& batch) {
  transform_slots(x);
  // Sample j takes the place of S[(16 + j) % 32].
  const auto row = [&](int j) { return x + kSlots * ((16 + j) % kSubbands); };
  const auto timeline = [&](int j) __attribute__((always_inline)) {
    return Timeline(row(j), batch.carry.slots[j]);
  };
  for (int j = 0; j <= 16; j += 16) {  // These have no partner.
    const Timeline both = timeline(j);
    window_slots(tables.synthesis_weights[j], both, both, row(j), row(j));
  }
  for (int j = 1; j < 16; ++j) {
    window_slots(tables.synthesis_weights[j], timeline(j), timeline(32 - j), row(j), row(32 - j));
  }

  float* granules[kLanes];
  for (int slot = 0; slot < kSlots; ++slot) {
    for (int j = 0; j < kSubbands; j += 16) {  // In each half, the rows are in order.
      for (int lane = 0; lane < kLanes; ++lane) {
        granules[lane] = batch.values + lane * kLines + slot * kSubbands + j;
      }
      store_rows<kSlots>(row(j) + slot, 16, granules);
    }
  }
}

}  // namespace fastfeat::FASTFEAT_ISA::layer3
