#include "mp3/tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <vector>

#include "cosine.h"
#include "mp3/standard.h"

namespace fastfeat::mp3 {
namespace {

using Entries = std::vector<HuffmanTable::Entry>;

// `marked_code` has a 1 in front of it.
int code_length(uint32_t marked_code) { return 31 - __builtin_clz(marked_code); }

// Makes all bits that start with the code lead to `entry`.
void add_code(Entries& entries, uint32_t marked_code, HuffmanTable::Entry entry) {
  constexpr int kFirst = 1 << HuffmanTable::kFirstBits, kGroup = 1 << HuffmanTable::kMoreBits;
  if (entries.empty()) entries.resize(kFirst + kGroup);  // Group 0 stands for none yet.
  int left = code_length(marked_code), group_start = 0, bits = HuffmanTable::kFirstBits;
  for (; left > bits; left -= bits, bits = HuffmanTable::kMoreBits) {
    const int link = group_start + (marked_code >> (left - bits) & ((1 << bits) - 1));
    if (!entries[link].symbol) {
      entries[link].symbol = uint8_t((entries.size() - kFirst) / kGroup);
      entries.resize(entries.size() + kGroup);
    }
    group_start = kFirst + kGroup * entries[link].symbol;
  }
  const int first = (marked_code & ((1 << left) - 1)) << (bits - left);
  std::fill_n(entries.begin() + group_start + first, 1 << (bits - left), entry);
}

template <size_t kCount>
HuffmanTable pair_table(const uint32_t (&codes)[kCount], int linbits, Entries& entries) {
  HuffmanTable table{};
  for (int value = 1; value < 16; ++value) table.tail_bits[value] = value < 15 ? 1 : 1 + linbits;
  const int side = int(std::lround(std::sqrt(kCount)));
  for (int x = 0; x < side; ++x) {
    for (int y = 0; y < side; ++y) {
      const uint32_t code = codes[x * side + y];
      const int length = code_length(code) + table.tail_bits[x] + table.tail_bits[y];
      add_code(entries, code, {uint8_t(length), uint8_t(16 * x + y)});
    }
  }
  table.entries = entries.data();
  return table;
}

// These codes are short, so their signs are looked up with them.
HuffmanTable quadruple_table(const uint32_t (&codes)[16], Entries& entries) {
  for (int magnitudes = 0; magnitudes < 16; ++magnitudes) {
    for (int signs = 0; signs < 16; ++signs) {
      if (signs & ~magnitudes) continue;
      uint32_t code = codes[magnitudes], symbol = 0;
      for (int bit = 3; bit >= 0; --bit) {
        const int magnitude = magnitudes >> bit & 1, sign = signs >> bit & 1;
        code = code << magnitude | sign;
        symbol = symbol << 2 | magnitude << 1 | sign;
      }
      add_code(entries, code, {uint8_t(code_length(code)), uint8_t(symbol)});
    }
  }
  return {entries.data(), {}};
}

class OwnedTables : public Tables {
 public:
  OwnedTables() : Tables{} {
    add_huffman_tables();
    add_requantisation();
    add_hybrid_filter();
    add_synthesis_weights();
  }

 private:
  void add_huffman_tables() {
    using namespace standard;
    const auto add = [&](int number, const auto& codes) {
      const int linbits = number < 16 ? 0 : kLinbits[number - 16];
      pairs[number] = pair_table(codes, linbits, pair_entries_[number]);
    };
    add(1, kCodes1), add(2, kCodes2), add(3, kCodes3), add(5, kCodes5), add(6, kCodes6);
    add(7, kCodes7), add(8, kCodes8), add(9, kCodes9), add(10, kCodes10), add(11, kCodes11);
    add(12, kCodes12), add(13, kCodes13), add(15, kCodes15);
    for (int number = 16; number < 32; ++number) add(number, number < 24 ? kCodes16 : kCodes24);
    quadruples[0] = quadruple_table(kCodesA, quadruple_entries_[0]);
    quadruples[1] = quadruple_table(kCodesB, quadruple_entries_[1]);
  }

  void add_requantisation() {
    double root = 1;
    for (int value = 1; value <= kLargestValue; ++value) {
      // Newton's method, from the cube root of the value before.
      for (int left = value < 64 ? 6 : 2; left; --left) {
        root = (2 * root + value / (root * root)) * (1.0 / 3);
      }
      magnitudes[2 * value] = float(value * root);
      magnitudes[2 * value + 1] = -magnitudes[2 * value];
    }
    for (int q = kLowestGain; q <= kHighestGain; ++q) {
      gains[q - kLowestGain] = float(std::ldexp(std::sqrt(std::sqrt(1 << (q & 3))), q >> 2));
    }
    for (int position = 0; position < 7; ++position) {
      const double left = sin_pi(position, 12), right = sin_pi(6 - position, 12);
      intensity_shares[position][0] = position == 0 ? 0 : float(left / (left + right));
      intensity_shares[position][1] = position == 6 ? 0 : float(right / (left + right));
    }
  }

  void add_hybrid_filter() {
    for (int i = 0; i < 8; ++i) {
      const double tangent = standard::kAliasCoefficients[i];
      alias_cosines[i] = float(1 / std::sqrt(1 + tangent * tangent));
      alias_sines[i] = float(tangent / std::sqrt(1 + tangent * tangent));
    }
    for (int i = 0; i < 12; ++i) short_window[i] = float(sin_pi(2 * i + 1, 24));
    for (int i = 0; i < 36; ++i) {
      const float normal = long_windows[0][i] = float(sin_pi(2 * i + 1, 72));
      const float start = i < 18 ? normal : i < 24 ? 1 : i < 30 ? short_window[i - 18] : 0;
      long_windows[1][i] = long_windows[3][35 - i] = start;
    }
  }

  // polyphase.h explains the signs. The weights also bring the samples to the int16 scale.
  void add_synthesis_weights() {
    const auto window = [](int i) {
      const int sign = i <= 256 || i % 64 == 0 ? 1 : -1;
      return sign * standard::kSynthesisWindow[std::min(i, 512 - i)] * 0.5f;
    };
    for (int j = 0; j <= 16; ++j) {
      for (int age = 0; age < 16; ++age) {
        const int sign = age % 2 ? -1 : j < 16 ? 1 : 0;
        synthesis_weights[j][age][0] = sign * window(32 * age + j);
        synthesis_weights[j][age][1] = j % 16 ? -window(32 * age + 32 - j) : 0;
      }
    }
  }

  Entries pair_entries_[32], quadruple_entries_[2];
};

Bands make_bands(const standard::BandStarts& starts, int long_count, int first_short) {
  Bands bands{long_count, long_count, {}};
  std::copy_n(starts.in_long_block, long_count + 1, bands.starts);
  for (int band = first_short; band < 13; ++band) {
    const int width = starts.in_short_block[band + 1] - starts.in_short_block[band];
    for (int window = 0; window < 3; ++window, ++bands.count) {
      bands.starts[bands.count + 1] = bands.starts[bands.count] + width;
    }
  }
  return bands;
}

}  // namespace

const Tables& tables() {
  // Never destroyed: other threads may still be decoding while the process exits.
  static const Tables* const built = new OwnedTables;
  return *built;
}

const Bands* bands_at(int rate) {
  using standard::kBandStarts;
  static const auto built = [] {
    std::array<std::array<Bands, 3>, std::size(kBandStarts)> all;
    for (size_t i = 0; i < all.size(); ++i) {
      const standard::BandStarts& starts = kBandStarts[i];
      all[i] = {make_bands(starts, 22, 13), make_bands(starts, 0, 0),
                make_bands(starts, starts.rate >= 32000 ? 8 : 6, 3)};
    }
    return all;
  }();
  size_t i = 0;
  while (kBandStarts[i].rate != rate) ++i;
  return built[i].data();
}

}  // namespace fastfeat::mp3
