#include "g2p/guessing.h"

#include <algorithm>

namespace fastfeat {
namespace {

constexpr size_t kBeamWidth = 48;

struct Hypothesis {
  double probability;
  int32_t ngram;     // The longest that the graphones so far end with.
  int32_t previous;  // Among the hypotheses of the letter before.
};

using Beam = std::vector<Hypothesis>;

// Adds each graphone of a letter to a hypothesis, by the longest n-gram that has it.
void extend(const Ngram* ngrams, const Beam& beam, int32_t index, GraphoneRange letter,
            Beam& extended) {
  std::vector<bool> is_added(letter.second - letter.first);
  double probability = beam[index].probability;
  for (int32_t history = beam[index].ngram;; history = ngrams[history].shorter) {
    const Ngram* end = ngrams + ngrams[history + 1].first_child;
    const Ngram* child =
        std::partition_point(ngrams + ngrams[history].first_child, end,
                             [&](const Ngram& each) { return each.graphone < letter.first; });
    for (; child < end && child->graphone < letter.second; ++child) {
      if (is_added.at(child->graphone - letter.first)) continue;
      is_added[child->graphone - letter.first] = true;
      extended.push_back({probability * child->probability, int32_t(child - ngrams), index});
    }
    if (history == kEmptyNgram) return;
    probability *= ngrams[history].back_off;
  }
}

void prune(Beam& beam) {
  const auto kept = beam.begin() + std::min(beam.size(), kBeamWidth);
  std::partial_sort(beam.begin(), kept, beam.end(), [](const Hypothesis& a, const Hypothesis& b) {
    if (a.probability != b.probability) return a.probability > b.probability;
    return std::pair(a.previous, a.ngram) < std::pair(b.previous, b.ngram);
  });
  beam.erase(kept, beam.end());
  // A long word must not underflow.
  for (size_t i = beam.size(); i-- > 0;) beam[i].probability /= beam.front().probability;
}

}  // namespace

bool is_well_formed(const Ngram* ngrams, size_t size) {
  if (size <= kStartOfWord + 1 || size_t(ngrams[size - 1].first_child) != size - 1) return false;
  const auto is_share = [](float value) { return value > 0 && value <= 1; };
  for (size_t i = 0; i + 1 < size; ++i) {
    const Ngram& each = ngrams[i];
    if (each.first_child < 1 || each.first_child > ngrams[i + 1].first_child) return false;
    if (!is_share(each.probability) || !is_share(each.back_off)) return false;
    if (i != kEmptyNgram && size_t(each.shorter) >= i) return false;
  }
  return true;
}

std::vector<GraphonePath> guess_graphones(const Ngram* ngrams, std::vector<GraphoneRange> letters) {
  letters.emplace_back(kWordEdge, kWordEdge + 1);
  std::vector<Beam> beams{{{1, kStartOfWord, 0}}};
  for (const GraphoneRange& letter : letters) {
    Beam extended;
    for (size_t i = 0; i < beams.back().size(); ++i) {
      extend(ngrams, beams.back(), int32_t(i), letter, extended);
    }
    prune(extended);
    beams.push_back(std::move(extended));
  }

  std::vector<GraphonePath> paths;
  for (const Hypothesis& last : beams.back()) {
    std::vector<int32_t> graphones(letters.size() - 1);
    int32_t index = last.previous;
    for (size_t at = graphones.size(); at > 0; --at) {
      graphones[at - 1] = ngrams[beams[at][index].ngram].graphone;
      index = beams[at][index].previous;
    }
    paths.push_back({std::move(graphones), last.probability});
  }
  return paths;
}

}  // namespace fastfeat
