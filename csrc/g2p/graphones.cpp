#include "g2p/graphones.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/pair_numbers.h"

namespace fastfeat {
namespace {

constexpr int kIterations = 6;
constexpr size_t kEntriesToEstimateFrom = 40000;
constexpr int kMostPhonesForALetter = 8;
constexpr int kLongestEntry = 64;
// At first a letter is taken to prefer one phone to none or several.
constexpr double kOddsOfOtherCounts = 0.1;

// Graphones that an entry could have. Each is a shorter one and a phone, or else a bare letter.
class Candidates {
 public:
  int silent(int letter) { return known(numbers_(kNone, letter), 0); }
  int extended(int graphone, int phone, int phones) {
    return known(numbers_(graphone, phone), phones);
  }

  // The letter, and then the phones.
  std::vector<int32_t> spelled(int graphone) const {
    std::vector<int32_t> symbols;
    for (; graphone != kNone; graphone = numbers_[graphone].first) {
      symbols.insert(symbols.begin(), numbers_[graphone].second);
    }
    return symbols;
  }

  void reestimate() {
    const double total = std::accumulate(counts.begin(), counts.end(), 1.0);
    for (size_t i = 0; i < counts.size(); ++i) weights[i] = counts[i] / total + kUnseen;
    std::fill(counts.begin(), counts.end(), 0);
    is_estimated_ = true;
  }

  std::vector<double> weights, counts;

 private:
  static constexpr int kNone = -1;
  static constexpr double kUnseen = 1e-12;

  int known(int graphone, int phones) {
    if (size_t(graphone) == weights.size()) {
      weights.push_back(is_estimated_ ? kUnseen : phones == 1 ? 1 : kOddsOfOtherCounts);
      counts.push_back(0);
    }
    return graphone;
  }

  PairNumbers numbers_{1 << 14};
  bool is_estimated_ = false;
};

// Every way to cut one entry. A state counts the letters and the phones used up.
class Lattice {
 public:
  explicit Lattice(Candidates& candidates) : candidates_(candidates) {}

  void build(const int32_t* letters, int letter_count, const int32_t* phones, int phone_count) {
    arcs_.clear();
    if (letter_count == 0 || std::max(letter_count, phone_count) > kLongestEntry) return;
    // Two will do for an alphabet; a Chinese character stands for a syllable.
    const int most = std::min((phone_count - 1) / letter_count + 2, kMostPhonesForALetter);
    const int width = phone_count + 1;
    states_ = (letter_count + 1) * width;
    for (int i = 0; i < letter_count; ++i) {
      const int least_after = phone_count - (letter_count - i - 1) * most;
      for (int j = std::max(least_after - most, 0); j <= std::min(i * most, phone_count); ++j) {
        int graphone = candidates_.silent(letters[i]);
        for (int n = 0; n <= std::min(most, phone_count - j); ++n) {
          if (n) graphone = candidates_.extended(graphone, phones[j + n - 1], n);
          if (j + n >= least_after)
            arcs_.push_back({i * width + j, (i + 1) * width + j + n, graphone});
        }
      }
    }
  }

  void add_expected_counts() {
    if (arcs_.empty()) return;
    forward_.assign(states_, 0);
    backward_.assign(states_, 0);
    forward_.front() = backward_.back() = 1;
    for (const Arc& arc : arcs_) forward_[arc.to] += forward_[arc.from] * weight(arc);
    if (forward_.back() == 0) return;
    for (auto arc = arcs_.rbegin(); arc != arcs_.rend(); ++arc) {
      const double onward = weight(*arc) * backward_[arc->to];
      backward_[arc->from] += onward;
      candidates_.counts[arc->graphone] += forward_[arc->from] * onward / forward_.back();
    }
  }

  // Empty if there is no path.
  std::vector<int32_t> best_path() {
    if (arcs_.empty()) return {};
    std::vector<const Arc*> best(states_);
    forward_.assign(states_, 0);
    forward_.front() = 1;
    for (const Arc& arc : arcs_) {
      // In "ll", either letter could be the silent one. Rounding must not choose, so a later path
      // has to be plainly better.
      if (const double score = forward_[arc.from] * weight(arc); score > 1.001 * forward_[arc.to]) {
        forward_[arc.to] = score;
        best[arc.to] = &arc;
      }
    }
    std::vector<int32_t> path;
    for (const Arc* arc = best.back(); arc; arc = best[arc->from]) path.push_back(arc->graphone);
    std::reverse(path.begin(), path.end());
    return path;
  }

 private:
  struct Arc {
    int from, to, graphone;
  };

  double weight(const Arc& arc) const { return candidates_.weights[arc.graphone]; }

  Candidates& candidates_;
  std::vector<Arc> arcs_;
  std::vector<double> forward_, backward_;
  int states_ = 0;
};

// Keeps the candidates that `paths` use, and numbers them in the order of their letters.
Graphones renumbered(const Candidates& candidates, const Sequences& paths) {
  std::vector<int32_t> numbers(candidates.weights.size(), kWordEdge);
  std::vector<std::pair<std::vector<int32_t>, int32_t>> used;
  for (const int32_t candidate : paths.values) {
    if (!std::exchange(numbers[candidate], 1))
      used.emplace_back(candidates.spelled(candidate), candidate);
  }
  std::sort(used.begin(), used.end());

  Graphones result;
  result.letters.push_back(0);
  result.phones.close();
  for (const auto& [symbols, candidate] : used) {
    numbers[candidate] = int32_t(result.letters.size());
    result.letters.push_back(symbols.front());
    result.phones.values.insert(result.phones.values.end(), symbols.begin() + 1, symbols.end());
    result.phones.close();
  }
  for (size_t i = 0; i < paths.size(); ++i) {
    result.words.values.push_back(kWordEdge);
    for (auto at = paths.begin(i); at != paths.end(i); ++at) {
      result.words.values.push_back(numbers[*at]);
    }
    result.words.values.push_back(kWordEdge);
    result.words.close();
  }
  return result;
}

}  // namespace

Graphones find_graphones(const Sequences& spellings, const Sequences& pronunciations) {
  Candidates candidates;
  Lattice lattice(candidates);
  const auto build_lattice = [&](size_t entry) {
    lattice.build(spellings.begin(entry), spellings.length(entry), pronunciations.begin(entry),
                  pronunciations.length(entry));
  };

  const size_t stride = spellings.size() / kEntriesToEstimateFrom + 1;
  for (int iteration = 1; iteration <= kIterations; ++iteration) {
    // The last pass sees every entry, so that rare letters get their share too.
    const size_t step = iteration < kIterations ? stride : 1;
    for (size_t entry = 0; entry < spellings.size(); entry += step) {
      build_lattice(entry);
      lattice.add_expected_counts();
    }
    candidates.reestimate();
  }

  Sequences paths;
  for (size_t entry = 0; entry < spellings.size(); ++entry) {
    build_lattice(entry);
    if (const std::vector<int32_t> path = lattice.best_path(); !path.empty()) {
      paths.values.insert(paths.values.end(), path.begin(), path.end());
      paths.close();
    }
  }
  return renumbered(candidates, paths);
}

}  // namespace fastfeat
