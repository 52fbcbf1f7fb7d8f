// The CRC-16 of a FLAC frame, without tables.
//
// Its polynomial is (x + 1)(x^15 + x + 1). A frame that includes its checksum is a multiple of both
// factors. The first means an even number of ones. Modulo the second, x^15 is x + 1; squaring keeps
// that form, so x^(15 n) is x^n + 1 for n = 8 or 64, and whole bytes or words fold by XOR.
#pragma once

#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// Multiplies 15 units, the highest first, by x^(15 n), and adds the next 15.
template <class Unit>
FASTFEAT_INLINE void fold_round(Unit (&held)[15], const uint8_t* next) {
  // Times x^n, the highest unit overflows, and comes back in the lowest two.
  const Unit highest = held[0];
  FASTFEAT_UNROLL
  for (int i = 0; i < 14; ++i) held[i] ^= held[i + 1];
  held[13] ^= highest;
  held[14] ^= highest;
  FASTFEAT_UNROLL
  for (int i = 0; i < 15; ++i) held[i] ^= load<Unit>(next + i * sizeof(Unit));
}

inline bool has_even_parity(const uint8_t* bytes, int64_t size) {
  uint8_t sum = 0;
  for (int64_t i = 0; i < size; ++i) sum ^= bytes[i];
  return !__builtin_parity(sum);
}

inline bool checksum_holds(const uint8_t* frame, int64_t size) {
  // Zeros in front change nothing, and make the frame whole rounds.
  uint64_t words[15] = {};
  const int64_t odd = size % sizeof words;
  memcpy(reinterpret_cast<uint8_t*>(words) + sizeof words - odd, frame, odd);
  for (int64_t at = odd; at < size; at += sizeof words) fold_round(words, frame + at);

  uint8_t bytes[15] = {};
  for (size_t at = 0; at < sizeof words; at += sizeof bytes) {
    fold_round(bytes, reinterpret_cast<const uint8_t*>(words) + at);
  }
  uint32_t remainder = 0;
  for (const uint8_t byte : bytes) {
    remainder = remainder << 8 | byte;
    const uint32_t overflow = remainder >> 15;
    remainder = (remainder & 0x7fff) ^ overflow ^ overflow << 1;
  }
  return remainder == 0 && has_even_parity(frame, size);
}

}  // namespace fastfeat::FASTFEAT_ISA
