// The standard's tables, in the forms that the kernels look things up in.
#pragma once

#include <stdint.h>

namespace fastfeat::mp3 {

// A Huffman code is looked up by its first bits, and a long one then by a few more at a time.
struct HuffmanTable {
  static constexpr int kFirstBits = 10, kMoreBits = 3;
  struct Entry {
    // Of the code with its signs and linbits; 0 if more bits are needed.
    uint8_t length;
    // For pairs, 16 x + y. For quadruples, two bits each: the magnitude, then the sign.
    // If more bits are needed, which group of entries after the first ones they index.
    uint8_t symbol;
  };
  const Entry* entries;   // Null if all values are zero, and take no bits.
  uint8_t tail_bits[16];  // How many linbits and signs follow the code, for each x or y.
};

// A granule's scale factor bands in the order of the bit stream. Its long bands come first, and
// each short one is there three times, once for each window.
struct Bands {
  static constexpr int kMost = 39;
  int count, long_count;
  int starts[kMost + 1];
};

enum BlockKind { kLong, kShort, kMixed };

struct Tables {
  static constexpr int kLargestValue = 15 + 8191;
  static constexpr int kLowestGain = -400, kHighestGain = 45;

  HuffmanTable pairs[32], quadruples[2];
  // v^(4/3) at 2 v, and its negative at 2 v + 1.
  float magnitudes[2 * (kLargestValue + 1)];
  // 2^(q / 4) at q - kLowestGain.
  float gains[kHighestGain - kLowestGain + 1];
  // The shares of the left and the right channel at each of MPEG-1's intensity positions.
  float intensity_shares[7][2];
  float alias_cosines[8], alias_sines[8];
  // By block type. That of short blocks has only 12 values, and zeros here.
  float long_windows[4][36], short_window[12];
  // For output j of a time slot, then output 32 - j: the weight of each of the last 16 slots.
  float synthesis_weights[17][16][2];
};

const Tables& tables();
// For each BlockKind.
const Bands* bands_at(int rate);

}  // namespace fastfeat::mp3
