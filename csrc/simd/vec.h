// The lane type. simd/ holds all the compiler- and CPU-specific code of the kernels.
//
// Kernel headers are compiled once for each instruction set, each time in a namespace of its own.
// They use no `std` templates: the linker could hand their AVX copies to baseline callers.
#pragma once

#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#define FASTFEAT_INLINE inline __attribute__((always_inline))
#define FASTFEAT_NOINLINE __attribute__((noinline))
#define FASTFEAT_UNROLL _Pragma("GCC unroll 16")

// True where the lane type is one native register, so that intrinsics apply to it.
#if FASTFEAT_LANES == 16 && defined(__AVX512BW__)
#define FASTFEAT_AVX512 1
#elif FASTFEAT_LANES == 8 && defined(__AVX2__)
#define FASTFEAT_AVX2 1
#endif

namespace fastfeat::FASTFEAT_ISA {

constexpr int kLanes = FASTFEAT_LANES;

typedef float Vec __attribute__((vector_size(4 * kLanes)));
typedef int32_t IntVec __attribute__((vector_size(4 * kLanes)));
typedef uint32_t UintVec __attribute__((vector_size(4 * kLanes)));
typedef float Quad __attribute__((vector_size(16)));

template <class T>
FASTFEAT_INLINE T load(const void* address) {
  T value;
  memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
FASTFEAT_INLINE void store(void* address, T value) {
  memcpy(address, &value, sizeof value);
}

FASTFEAT_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

template <class T>
FASTFEAT_INLINE T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
FASTFEAT_INLINE T max(T a, T b) {
  return a > b ? a : b;
}

FASTFEAT_INLINE Vec splat(float value) { return value - Vec{}; }
FASTFEAT_INLINE Vec to_float(IntVec value) { return __builtin_convertvector(value, Vec); }
FASTFEAT_INLINE IntVec truncate(Vec value) { return __builtin_convertvector(value, IntVec); }

// Into [0, most]. NaN becomes 0.
FASTFEAT_INLINE Vec clamp(Vec value, Vec most) {
#if FASTFEAT_AVX2
  // With a constant, GCC compares and blends.
  return _mm256_min_ps(_mm256_max_ps(value, Vec{}), most);
#else
  return min(max(value, Vec{}), most);
#endif
}

FASTFEAT_INLINE bool is_finite(Vec value) {
  const IntVec finite = value - value == 0;
  int32_t all = -1;
  for (int lane = 0; lane < kLanes; ++lane) all &= finite[lane];
  return all;
}

FASTFEAT_INLINE Vec sqrt(Vec value) {
  for (int lane = 0; lane < kLanes; ++lane) value[lane] = __builtin_sqrtf(value[lane]);
  return value;
}

FASTFEAT_INLINE uint32_t lane_sum(UintVec values) {
  uint32_t lanes[kLanes], sum = 0;
  store(lanes, values);
  // Left as a loop, this becomes a few shuffles; unrolled, a chain of scalar additions.
  _Pragma("GCC unroll 1") for (int lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
  return sum;
}

// kLanes bytes, one in each lane.
FASTFEAT_INLINE IntVec load_bytes(const uint8_t* bytes) {
#if FASTFEAT_AVX512
  // The unmasked form trips a false warning in GCC 12.
  return (IntVec)_mm512_maskz_cvtepu8_epi32(0xffff, load<__m128i>(bytes));
#elif FASTFEAT_AVX2
  return (IntVec)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(bytes)));
#else
  typedef uint8_t ByteVec __attribute__((vector_size(kLanes)));
  return __builtin_convertvector(load<ByteVec>(bytes), IntVec);
#endif
}

// Stores kLanes values, which must lie in the range of T.
template <class T>
FASTFEAT_INLINE void store_narrowed(void* address, IntVec values) {
#if FASTFEAT_AVX2
  // GCC would move the bytes one at a time.
  if constexpr (sizeof(T) == 1) {
    const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)values),
                                          _mm256_extracti128_si256((__m256i)values, 1));
    return store(address, _mm_cvtsi128_si64(_mm_packus_epi16(words, words)));
  }
#endif
  typedef T NarrowVec __attribute__((vector_size(sizeof(T) * kLanes)));
  store(address, __builtin_convertvector(values, NarrowVec));
}

// a * b + c, fused where the CPU can. Not for the feature path, whose bits must not vary.
FASTFEAT_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
#if FASTFEAT_AVX512
  return _mm512_fmadd_ps(a, b, c);
#elif FASTFEAT_AVX2
  return _mm256_fmadd_ps(a, b, c);
#else
  return a * b + c;
#endif
}

// a - b, to the bit, computed as a - b * 1 where that runs on the multipliers. The FFT has three
// additions for each multiplication, so on CPUs with separate adders this evens out the load.
FASTFEAT_INLINE Vec subtract(Vec a, Vec b) {
#if FASTFEAT_AVX512 || FASTFEAT_AVX2
  Vec minus_one = splat(-1);
  __asm__("" : "+v"(minus_one));  // Or the compiler would turn it back into a subtraction.
  return multiply_add(b, minus_one, a);
#else
  return a - b;
#endif
}

// The signed low 16 bits of each lane.
FASTFEAT_INLINE IntVec low_halves(IntVec words) {
#if FASTFEAT_AVX512
  return (IntVec)_mm512_madd_epi16((__m512i)words, _mm512_set1_epi32(1));
#elif FASTFEAT_AVX2
  return (IntVec)_mm256_madd_epi16((__m256i)words, _mm256_set1_epi32(1));
#else
  return (IntVec)((UintVec)words << 16) >> 16;
#endif
}

// In each lane: byte 0 - byte 1 + byte 2 - byte 3.
FASTFEAT_INLINE IntVec alternating_byte_sum(UintVec words) {
#if FASTFEAT_AVX512
  // -255 is the bytes 1 and -1.
  const __m512i pairs = _mm512_maddubs_epi16((__m512i)words, _mm512_set1_epi16(-255));
  return (IntVec)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
#elif FASTFEAT_AVX2
  const __m256i pairs = _mm256_maddubs_epi16((__m256i)words, _mm256_set1_epi16(-255));
  return (IntVec)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#else
  const UintVec pairs = (words & 0x00ff00ff) + (~words >> 8 & 0x00ff00ff);
  return (IntVec)((pairs & 0xffff) + (pairs >> 16)) - 2 * 255;
#endif
}

}  // namespace fastfeat::FASTFEAT_ISA
