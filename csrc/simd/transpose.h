// Moves tiles of 16 bytes a row between kLanes rows in memory and the lanes of four vectors.
//
// Loads and stores do the crossing between 128-bit quarters of a register, which leaves only the
// cheap shuffles that stay inside a quarter.
#pragma once

#include "simd/vec.h"

#if defined(__clang__)
#define FASTFEAT_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define FASTFEAT_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, IntVec{__VA_ARGS__})
#endif

namespace fastfeat::FASTFEAT_ISA {

// In every quarter, picks two elements of `a` and then two of `b`.
template <int i, int j, int k, int l>
FASTFEAT_INLINE Vec pick(Vec a, Vec b) {
#define FASTFEAT_QUARTER(at) at + i, at + j, at + kLanes + k, at + kLanes + l
#if FASTFEAT_LANES == 4
  return FASTFEAT_SHUFFLE(a, b, FASTFEAT_QUARTER(0));
#elif FASTFEAT_LANES == 8
  return FASTFEAT_SHUFFLE(a, b, FASTFEAT_QUARTER(0), FASTFEAT_QUARTER(4));
#else
  return FASTFEAT_SHUFFLE(a, b, FASTFEAT_QUARTER(0), FASTFEAT_QUARTER(4), FASTFEAT_QUARTER(8),
                          FASTFEAT_QUARTER(12));
#endif
#undef FASTFEAT_QUARTER
}

FASTFEAT_INLINE void transpose_quarters(Vec (&v)[4]) {
  const Vec front01 = pick<0, 1, 0, 1>(v[0], v[1]), back01 = pick<2, 3, 2, 3>(v[0], v[1]);
  const Vec front23 = pick<0, 1, 0, 1>(v[2], v[3]), back23 = pick<2, 3, 2, 3>(v[2], v[3]);
  v[0] = pick<0, 2, 0, 2>(front01, front23);
  v[1] = pick<1, 3, 1, 3>(front01, front23);
  v[2] = pick<0, 2, 0, 2>(back01, back23);
  v[3] = pick<1, 3, 1, 3>(back01, back23);
}

// Quarter q of the result is read from rows[4 * q] + at.
template <class T>
FASTFEAT_INLINE Vec load_quarters(const T* const* rows, int64_t at) {
#if FASTFEAT_AVX512
  __m512 v = _mm512_castps128_ps512(load<Quad>(rows[0] + at));
  v = _mm512_insertf32x4(v, load<Quad>(rows[4] + at), 1);
  v = _mm512_insertf32x4(v, load<Quad>(rows[8] + at), 2);
  return _mm512_insertf32x4(v, load<Quad>(rows[12] + at), 3);
#elif FASTFEAT_AVX2
  const __m256 low = _mm256_castps128_ps256(load<Quad>(rows[0] + at));
  return _mm256_insertf128_ps(low, load<Quad>(rows[4] + at), 1);
#else
  Quad quarters[kLanes / 4];
  for (int q = 0; q < kLanes / 4; ++q) quarters[q] = load<Quad>(rows[4 * q] + at);
  return load<Vec>(quarters);
#endif
}

FASTFEAT_INLINE void store_quarters(float* const* rows, int64_t at, Vec v) {
  FASTFEAT_UNROLL
  for (int lane = 0; lane < kLanes; lane += 4) {
    store(rows[lane] + at, load<Quad>(reinterpret_cast<const float*>(&v) + lane));
  }
}

// Lane l of tile[i] becomes the i-th 32-bit word at rows[l] + at.
template <class T>
FASTFEAT_INLINE void load_tile(const T* const* rows, int64_t at, Vec (&tile)[4]) {
  FASTFEAT_UNROLL
  for (int i = 0; i < 4; ++i) tile[i] = load_quarters(rows + i, at);
  transpose_quarters(tile);
}

// Every lane takes the word of the lane after it, and the last lane the word at `next`.
FASTFEAT_INLINE Vec shift_in(Vec words, const void* next) {
  const Vec incoming = (Vec)(load<int32_t>(next) + IntVec{});
#if FASTFEAT_AVX512
  return (Vec)_mm512_maskz_alignr_epi32(0xffff, (__m512i)incoming, (__m512i)words, 1);
#elif FASTFEAT_LANES == 8
  return FASTFEAT_SHUFFLE(words, incoming, 1, 2, 3, 4, 5, 6, 7, 15);
#else
  return FASTFEAT_SHUFFLE(words, incoming, 1, 2, 3, 7);
#endif
}

#if FASTFEAT_AVX512
// The same for 16 columns from `at`, with a quarter of the stores.
template <int kStride>
FASTFEAT_INLINE void store_square(const Vec* columns, int at, float* const* rows) {
  Vec tiles[4][4];
  FASTFEAT_UNROLL
  for (int t = 0; t < 4; ++t) {
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) tiles[t][i] = columns[(at + 4 * t + i) * kStride];
    transpose_quarters(tiles[t]);
  }
  FASTFEAT_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Vec front01 = _mm512_maskz_shuffle_f32x4(0xffff, tiles[0][i], tiles[1][i], 0x44);
    const Vec back01 = _mm512_maskz_shuffle_f32x4(0xffff, tiles[0][i], tiles[1][i], 0xee);
    const Vec front23 = _mm512_maskz_shuffle_f32x4(0xffff, tiles[2][i], tiles[3][i], 0x44);
    const Vec back23 = _mm512_maskz_shuffle_f32x4(0xffff, tiles[2][i], tiles[3][i], 0xee);
    store(rows[i] + at, _mm512_maskz_shuffle_f32x4(0xffff, front01, front23, 0x88));
    store(rows[i + 4] + at, _mm512_maskz_shuffle_f32x4(0xffff, front01, front23, 0xdd));
    store(rows[i + 8] + at, _mm512_maskz_shuffle_f32x4(0xffff, back01, back23, 0x88));
    store(rows[i + 12] + at, _mm512_maskz_shuffle_f32x4(0xffff, back01, back23, 0xdd));
  }
}
#elif FASTFEAT_AVX2
// The same for 8 columns from `at`, with half of the stores.
template <int kStride>
FASTFEAT_INLINE void store_square(const Vec* columns, int at, float* const* rows) {
  const Vec* first = columns + at * kStride;
  const float* sources[kLanes];
  FASTFEAT_UNROLL
  for (int i = 0; i < kLanes; ++i) sources[i] = reinterpret_cast<const float*>(first + i * kStride);
  FASTFEAT_UNROLL
  for (int lane = 0; lane < kLanes; lane += 4) {
    Vec tile[4];
    load_tile(sources, lane, tile);
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) store(rows[lane + i] + at, tile[i]);
  }
}
#endif

// rows[l][i] becomes lane l of columns[i * kStride], for every i below `count`.
template <int kStride = 1>
inline void store_rows(const Vec* columns, int count, float* const* rows) {
  if (count < 4) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < count; ++i) rows[lane][i] = columns[i * kStride][lane];
    }
    return;
  }
  int next = 0;
#if FASTFEAT_AVX512 || FASTFEAT_AVX2
  for (; next + kLanes <= count; next += kLanes) store_square<kStride>(columns, next, rows);
#endif
  for (; next < count; next += 4) {
    const int at = min(next, count - 4);  // The last tile may overlap its neighbour.
    const Vec* first = columns + at * kStride;
    Vec tile[4] = {first[0], first[kStride], first[2 * kStride], first[3 * kStride]};
    transpose_quarters(tile);
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) store_quarters(rows + i, at, tile[i]);
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
