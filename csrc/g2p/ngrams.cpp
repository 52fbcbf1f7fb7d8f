#include "g2p/ngrams.h"

#include <algorithm>
#include <array>

namespace fastfeat {
namespace {

constexpr int kOrder = 8;

struct Trie {
  std::vector<Ngram> ngrams{Ngram{}};
  std::vector<int32_t> parents{kEmptyNgram};
  std::vector<int32_t> counts{0};
  std::vector<int32_t> level_starts{0, 1};
};

// Counts the n-grams of each length in turn, by sorting the places where they start.
Trie count_ngrams(const Sequences& words) {
  struct Place {
    int32_t ngram, next_graphone, start;
  };
  constexpr int32_t kNoNgram = -1;
  const std::vector<int32_t>& text = words.values;
  Trie trie;
  std::vector<int32_t> ngram_at(text.size() + 1, kEmptyNgram);
  std::vector<Place> places;
  for (int length = 1; length <= kOrder; ++length) {
    places.clear();
    for (size_t word = 0; word < words.size(); ++word) {
      for (int32_t start = words.starts[word]; start + length <= words.starts[word + 1]; ++start) {
        if (ngram_at[start] == kNoNgram || ngram_at[start + 1] == kNoNgram) continue;
        // A history that occurs once says all that a longer one could. That halves the model.
        if (length > 2 && trie.counts[trie.parents[ngram_at[start + 1]]] == 1) continue;
        places.push_back({ngram_at[start], text[start + length - 1], start});
      }
    }
    const auto key = [](const Place& place) {
      return uint64_t(place.ngram) << 32 | uint32_t(place.next_graphone);
    };
    std::sort(places.begin(), places.end(), [&](auto& a, auto& b) { return key(a) < key(b); });

    std::vector<int32_t> longer_at(ngram_at.size(), kNoNgram);
    for (size_t i = 0; i < places.size(); ++i) {
      const Place& place = places[i];
      if (i == 0 || key(place) != key(places[i - 1])) {
        trie.ngrams.push_back({place.next_graphone, 0, ngram_at[place.start + 1], 0, 1});
        trie.parents.push_back(place.ngram);
        trie.counts.push_back(0);
      }
      ++trie.counts.back();
      longer_at[place.start] = int32_t(trie.ngrams.size() - 1);
    }
    ngram_at = std::move(longer_at);
    trie.level_starts.push_back(int32_t(trie.ngrams.size()));
  }
  return trie;
}

// Kneser and Ney count the different graphones that come before an n-gram, where any do.
void count_continuations(Trie& trie) {
  std::vector<int32_t> continuations(trie.counts.size());
  for (const Ngram& ngram : trie.ngrams) ++continuations[ngram.shorter];
  for (size_t i = 0; i < continuations.size(); ++i) {
    if (continuations[i]) trie.counts[i] = continuations[i];
  }
}

void link_children(Trie& trie) {
  const auto size = int32_t(trie.ngrams.size());
  trie.ngrams.push_back({});
  for (int32_t parent = 0, child = 1; parent <= size; ++parent) {
    while (child < size && trie.parents[child] < parent) ++child;
    trie.ngrams[parent].first_child = child;
  }
}

// What is taken off counts of 1, 2, and 3 or more (Chen and Goodman, 1998).
std::array<double, 4> find_discounts(const int32_t* counts, const int32_t* end) {
  std::array<double, 5> seen{1, 1, 1, 1, 1};
  for (; counts < end; ++counts) {
    if (*counts <= 4) ++seen[*counts];
  }
  const double ratio = seen[1] / (seen[1] + 2 * seen[2]);
  std::array<double, 4> discounts{};
  for (int n = 1; n <= 3; ++n) {
    discounts[n] = std::clamp(n - (n + 1) * ratio * seen[n + 1] / seen[n], 0.3 * n, 0.99 * n);
  }
  return discounts;
}

void estimate_children(Trie& trie, int32_t parent, const std::array<double, 4>& discounts) {
  const int32_t first = trie.ngrams[parent].first_child, end = trie.ngrams[parent + 1].first_child;
  if (first == end) return;
  const auto discount = [&](int32_t child) { return discounts[std::min(trie.counts[child], 3)]; };
  double total = 0, spared = 0;
  for (int32_t child = first; child < end; ++child) {
    total += trie.counts[child];
    spared += discount(child);
  }
  trie.ngrams[parent].back_off = float(spared / total);
  for (int32_t child = first; child < end; ++child) {
    Ngram& ngram = trie.ngrams[child];
    const double lower_order = trie.ngrams[ngram.shorter].probability;
    ngram.probability =
        float((trie.counts[child] - discount(child) + spared * lower_order) / total);
  }
}

}  // namespace

std::vector<Ngram> estimate_ngrams(const Sequences& words) {
  Trie trie = count_ngrams(words);
  count_continuations(trie);
  link_children(trie);
  const std::vector<int32_t>& starts = trie.level_starts;
  // Single graphones back off to all being equally likely.
  trie.ngrams[kEmptyNgram].probability = 1.0f / float(std::max(starts[2] - starts[1], 1));
  for (int level = 0; level < kOrder; ++level) {
    const auto discounts = find_discounts(trie.counts.data() + starts[level + 1],
                                          trie.counts.data() + starts[level + 2]);
    for (int32_t parent = starts[level]; parent < starts[level + 1]; ++parent) {
      estimate_children(trie, parent, discounts);
    }
  }
  return std::move(trie.ngrams);
}

}  // namespace fastfeat
