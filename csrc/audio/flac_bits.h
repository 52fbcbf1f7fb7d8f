// Reads the bits of a FLAC frame, the highest first. Rice codes are most of the decoder's time.
#pragma once

#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

FASTFEAT_INLINE uint64_t load_big_endian(const uint8_t* bytes) {
  return __builtin_bswap64(load<uint64_t>(bytes));
}

// At least 63 for zero.
FASTFEAT_INLINE uint64_t leading_zeros(uint64_t word) {
#if defined(__LZCNT__)
  return _lzcnt_u64(word);
#else
  return __builtin_clzll(word | 1);
#endif
}

// Reading past the end is safe and gives nonsense: ask `overran` before believing anything.
class FrameBits {
 public:
  FrameBits(const uint8_t* data, int64_t size, int64_t first_byte)
      : data_(data), size_(size), position_(8 * first_byte) {}

  bool overran() const { return position_ > 8 * size_; }
  int64_t bytes_begun() const { return (position_ + 7) / 8; }

  // `count` is from 0 to 32.
  FASTFEAT_INLINE uint32_t take(int count) {
    const uint64_t word = peek();
    position_ += count;
    return uint32_t(word >> 32 >> (32 - count));
  }

  FASTFEAT_INLINE int32_t take_signed(int count) {
    return count ? int32_t(take(count) << (32 - count)) >> (32 - count) : 0;
  }

  // The number of zeros before the next one.
  FASTFEAT_INLINE uint32_t take_unary() {
    const int64_t start = position_;
    uint64_t zeros;
    while ((zeros = leading_zeros(peek())) >= kSureBits && !overran()) position_ += kSureBits;
    position_ += zeros + 1;
    return uint32_t(position_ - 1 - start);
  }

  void take_rice(int parameter, int count, int32_t* out) {
    int32_t* const end = out + count;
    while (out < end && !overran()) {
      // As many codes to a word as nearly always fit.
      out = parameter <= 8    ? take_rice_groups<4>(parameter, out, end)
            : parameter <= 13 ? take_rice_groups<3>(parameter, out, end)
            : parameter <= 22 ? take_rice_groups<2>(parameter, out, end)
                              : out;
      if (out == end) break;
      const uint32_t high = take_unary();
      *out++ = int32_t(high << parameter | take(parameter));
    }
  }

 private:
  static constexpr uint64_t kSureBits = 56;

  FASTFEAT_INLINE uint64_t peek() const {
    return load_big_endian(data_ + min(position_ >> 3, size_)) << (position_ & 7);
  }

  // Stops before a group that does not fit in one word. Returns where it stopped.
  template <int kCodes>
  FASTFEAT_INLINE int32_t* take_rice_groups(int parameter, int32_t* out, const int32_t* end) {
    const uint64_t fixed = parameter + 1;
    const uint8_t* const last = data_ + size_;
    // `word` has the `held` bits that come before `next`. The address of each load is known a
    // group ahead, which keeps the load out of the chain from one code to the next.
    uint64_t word = peek();
    int64_t held = kSureBits - (position_ & 7);
    const uint8_t* next = data_ + (position_ >> 3) + kSureBits / 8;
    while (end - out >= kCodes && next <= last) {
      word |= load_big_endian(next) >> held;
      next += (63 - held) >> 3;
      held |= kSureBits;
      int64_t left = held - kCodes * fixed;
      FASTFEAT_UNROLL
      for (int i = 0; i < kCodes; ++i) {
        const uint64_t zeros = leading_zeros(word);
        const uint64_t one_and_low_bits = word << (zeros & 63) >> (64 - fixed);
        out[i] = int32_t(((zeros - 1) << parameter) + one_and_low_bits);
        word = word << fixed << (zeros & 63);  // The first shift need not wait for the count.
        left -= zeros;
      }
      if (__builtin_expect(left < 0, 0)) break;
      held = left;
      out += kCodes;
    }
    position_ = 8 * (next - data_) - held;
    return out;
  }

  const uint8_t* data_;
  int64_t size_, position_;
};

}  // namespace fastfeat::FASTFEAT_ISA
