// From a granule's Huffman codes to its spectral lines.
#pragma once

#include "mp3/side_info.h"

namespace fastfeat::FASTFEAT_ISA::layer3 {

using Entry = HuffmanTable::Entry;

// An entry read as one word. That load scales its own index, and a shift can take the word for the
// length, which shortens the chain from one code to the next.
struct Code {
  FASTFEAT_INLINE Code(const Entry* entries, uint64_t index)
      : word(load<uint16_t>(entries + index)) {}

  FASTFEAT_INLINE uint8_t length() const { return uint8_t(word); }
  FASTFEAT_INLINE uint64_t symbol() const { return word >> 8; }
  FASTFEAT_INLINE uint64_t bits_after(uint64_t bits) const { return bits << (word & 63); }
  FASTFEAT_INLINE uint64_t own_bits(uint64_t bits) const { return bits >> (-word & 63); }

  uint64_t word;
};

FASTFEAT_INLINE Code look_up(const Entry* entries, uint64_t bits) {
  constexpr int kFirstBits = HuffmanTable::kFirstBits, kMoreBits = HuffmanTable::kMoreBits;
  Code code(entries, bits >> (64 - kFirstBits));
  for (int used = kFirstBits; __builtin_expect(!code.length(), 0); used += kMoreBits) {
    const Entry* group = entries + (1 << kFirstBits) + (code.symbol() << kMoreBits);
    code = Code(group, bits << used >> (64 - kMoreBits));
  }
  return code;
}

// Decodes up to line `end`, or until the bits run out. Returns the line that it stopped at.
//
// Only the lengths are on the chain from one code to the next. A pair takes at most 47 bits, so
// what is left of a peek holds the start of the next code, whose look-up need not wait for a load.
FASTFEAT_INLINE int64_t decode_pairs(const Tables& tables, const HuffmanTable& table,
                                     BitReader& bits, int64_t end_bit, int64_t line, int64_t end,
                                     float* __restrict out) {
  const Entry* entries = table.entries;
  for (uint64_t start = bits.peek(); line < end && bits.position < end_bit; line += 2) {
    const uint64_t next = bits.peek();
    Code code(entries, start >> (64 - HuffmanTable::kFirstBits));
    if (__builtin_expect(!code.length(), 0)) code = look_up(entries, next);
    start = code.bits_after(next);
    bits.position += code.length();

    // Read from its end, a value's tail is its sign and then its linbits: an offset in the table.
    const uint64_t x = code.symbol() >> 4, y = code.symbol() & 15;
    const uint64_t x_bits = table.tail_bits[x], y_bits = table.tail_bits[y];
    const uint64_t tails = code.own_bits(next);
    out[line] = tables.magnitudes[2 * x + (tails >> y_bits & ~(~uint64_t{0} << x_bits))];
    out[line + 1] = tables.magnitudes[2 * y + (tails & ~(~uint64_t{0} << y_bits))];
  }
  return line;
}

FASTFEAT_INLINE int64_t decode_quadruples(const Tables& tables, const Entry* entries,
                                          BitReader& bits, int64_t end_bit, int64_t line,
                                          float* __restrict out) {
  for (uint64_t start = bits.peek(); line + 4 <= kLines; line += 4) {
    const Code code(entries, start >> (64 - HuffmanTable::kFirstBits));
    start = code.bits_after(bits.peek());
    if ((bits.position += code.length()) > end_bit) break;  // Stuffing, not a code.
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) out[line + i] = tables.magnitudes[code.symbol() >> (6 - 2 * i) & 3];
  }
  return line;
}

// Writes each line's quantised value to the power of 4/3, and returns how many there are.
inline FASTFEAT_NOINLINE int decode_lines(const Tables& tables, const GranuleInfo& info,
                                          BitReader bits, int64_t end_bit, float* __restrict out) {
  int64_t line = 0;
  for (int region = 0; region < 3; ++region) {
    const HuffmanTable& table = tables.pairs[info.table_select[region]];
    const int end = info.region_ends[region];
    if (table.entries) line = decode_pairs(tables, table, bits, end_bit, line, end, out);
    for (; line < end; ++line) out[line] = 0;
  }
  const Entry* entries = tables.quadruples[info.count1table_select].entries;
  return int(decode_quadruples(tables, entries, bits, end_bit, line, out));
}

// Multiplies each band by its gain. Both arrays have a vector's room after them.
inline void requantise(const Tables& tables, const GranuleInfo& info, const Bands& bands,
                       const ScaleFactors& factors, float* __restrict in, int lines,
                       float* __restrict out) {
  const float* gains = tables.gains + (info.global_gain - 210 - Tables::kLowestGain);
  const int step = info.scalefac_scale ? 4 : 2;
  store(in + lines, Vec{});
  // What a band's last vector writes beyond it, the next band overwrites.
  for (int band = 0; bands.starts[band] < lines; ++band) {
    int attenuation = step * factors.values[band];
    if (band >= bands.long_count) {
      attenuation += 8 * info.subblock_gain[(band - bands.long_count) % 3];
    } else if (info.preflag) {
      attenuation += step * standard::kPreemphasis[band];
    }
    const float gain = gains[-attenuation];
    const int end = min(bands.starts[band + 1], lines);
    for (int line = bands.starts[band]; line < end; line += kLanes) {
      store(out + line, load<Vec>(in + line) * gain);
    }
  }
  memset(out + lines, 0, (kLines - lines) * sizeof(float));
}

}  // namespace fastfeat::FASTFEAT_ISA::layer3
