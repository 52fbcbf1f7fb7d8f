// Numbers pairs of integers in the order in which they are first seen.
#pragma once

#include <stdint.h>

#include <utility>
#include <vector>

namespace fastfeat {

// Open addressing: with std::unordered_map, allocation took half the time of building a graph.
class PairNumbers {
 public:
  using Pair = std::pair<int, int>;

  explicit PairNumbers(size_t likely_size) {
    pairs_.reserve(likely_size);
    spread(2 * likely_size);
  }

  int operator()(int first, int second) {
    int& slot = slot_of({first, second});
    if (slot != kFree) return slot;
    const int number = slot = int(pairs_.size());
    pairs_.emplace_back(first, second);
    if (2 * pairs_.size() > slots_.size()) spread(2 * slots_.size());
    return number;
  }

  size_t size() const { return pairs_.size(); }
  Pair operator[](size_t number) const { return pairs_[number]; }

 private:
  static constexpr int kFree = -1;

  int& slot_of(Pair pair) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const uint64_t key = uint64_t(uint32_t(pair.first)) << 32 | uint32_t(pair.second);
    size_t at = key * kGoldenRatio >> (64 - bits_);
    while (slots_[at] != kFree && pairs_[slots_[at]] != pair) at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void spread(size_t slots) {
    while (size_t(1) << bits_ < slots) ++bits_;
    slots_.assign(size_t(1) << bits_, kFree);
    for (size_t i = 0; i < pairs_.size(); ++i) slot_of(pairs_[i]) = int(i);
  }

  std::vector<Pair> pairs_;
  std::vector<int> slots_;
  int bits_ = 4;
};

}  // namespace fastfeat
