// Reads shorten's Rice codes.
#pragma once

#include <string>

#include "audio/byte_source.h"

namespace fastfeat {

class ShortenBits {
 public:
  void attach(ByteSource& source, int64_t offset) {
    bytes_.attach(source);
    next_ = offset;
    word_ = held_ = 0;
  }

  int64_t offset() const { return next_ - held_ / 8; }

  [[noreturn]] void fail(const std::string& why) const {
    throw BadAudio("The shorten stream is damaged at byte " + std::to_string(offset()) + ": " +
                   why + ".");
  }

  // `count` is from 0 to 32.
  uint32_t take(int count) {
    if (held_ < count) refill(count);
    const uint32_t value = uint32_t(word_ >> 32 >> (32 - count));
    word_ <<= count;
    held_ -= count;
    return value;
  }

  uint32_t take_rice(int low_bits) {
    uint64_t high = 0;
    while (word_ == 0) {
      high += held_;
      held_ = 0;
      refill(1);
    }
    const int zeros = __builtin_clzll(word_);
    word_ = word_ << zeros << 1;
    held_ -= zeros + 1;
    high += zeros;
    if (high >> (32 - low_bits)) fail("a number is too large");
    return uint32_t(high << low_bits) | take(low_bits);
  }

  // The sign is one more low bit.
  int64_t take_signed(int low_bits) {
    const int64_t folded = take_rice(low_bits + 1);
    return folded >> 1 ^ -(folded & 1);
  }

  // `count` of those, each passed to `use`. The state stays in registers while codes fit a word.
  template <class Use>
  void take_many_signed(int low_bits, int count, Use use) {
    const int fixed = low_bits + 2;  // With the one that ends the zeros, and the sign.
    while (count > 0) {
      if (held_ <= 56) refill(0);
      uint64_t word = word_;
      int held = held_;
      for (int zeros; count > 0 && (zeros = __builtin_clzll(word | 1)) + fixed <= held; --count) {
        const int64_t folded =
            (word << zeros >> (64 - fixed)) + (zeros - 1) * (int64_t(2) << low_bits);
        word = word << fixed << zeros;
        held -= zeros + fixed;
        use(folded >> 1 ^ -(folded & 1));
      }
      const bool is_stuck = held == held_ && count > 0;
      word_ = word;
      held_ = held;
      if (is_stuck) {
        use(take_signed(low_bits));
        --count;
      }
    }
  }

  // A number that comes after its own width.
  uint32_t take_sized() {
    const uint32_t width = take_rice(2);
    if (width > 32) fail("a number is too large");
    return take_rice(width);
  }

 private:
  void refill(int needed) {
    const ByteSpan ahead = bytes_.at(next_, 8);
    const int count = int(std::min<int64_t>(ahead.size, (64 - held_) / 8));
    if (held_ + 8 * count < needed) fail("it ends too soon, so the file may be cut short");
    if (count == 0) return;
    uint64_t fresh;
    std::memcpy(&fresh, ahead.data, 8);
    word_ |= __builtin_bswap64(fresh) >> (64 - 8 * count) << (64 - 8 * count - held_);
    held_ += 8 * count;
    next_ += count;
  }

  ReadAhead bytes_;
  int64_t next_ = 0;   // The offset of the first byte that is not yet in `word_`.
  uint64_t word_ = 0;  // The highest `held_` bits are the stream's, and the rest are zero.
  int held_ = 0;
};

}  // namespace fastfeat
