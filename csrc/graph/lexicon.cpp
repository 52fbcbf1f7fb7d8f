#include "graph/lexicon.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "graph/pair_numbers.h"

namespace fastfeat {
namespace {

constexpr size_t kUsualStatesOfAWord = 12;

// A state is a state of the lexicon and the number of words said so far.
Acceptor compose(const Lexicon& lexicon, const std::vector<int32_t>& words) {
  const size_t likely_states = kUsualStatesOfAWord * (words.size() + 1);
  PairNumbers numbers(likely_states);
  numbers(lexicon.start, 0);
  Acceptor result(likely_states);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int from = numbers[i].first, said = numbers[i].second;
    const auto follow = [&](int32_t word, int said_after) {
      const auto end = lexicon.arcs.begin() + lexicon.first_arcs[from + 1];
      auto arc = std::partition_point(lexicon.arcs.begin() + lexicon.first_arcs[from], end,
                                      [&](const Lexicon::Arc& each) { return each.word < word; });
      for (; arc != end && arc->word == word; ++arc) {
        if (arc->cost == kNever) continue;
        result.arcs.push_back({arc->phone, arc->cost, numbers(arc->next, said_after)});
      }
    };
    const bool all_said = size_t(said) == words.size();
    follow(0, said);
    if (!all_said) follow(words[said], said + 1);
    result.close_state(said, all_said ? lexicon.final_costs[from] : kNever);
  }
  return result;
}

// Cuts the arcs from which the end cannot be reached. Returns false if it cannot from the start.
bool remove_dead_ends(Acceptor& graph) {
  struct WayIn {
    int source, another;
  };
  std::vector<WayIn> ways(graph.arcs.size());
  std::vector<int> last_way(graph.states.size(), -1), reached;
  std::vector<char> alive(graph.states.size());
  reached.reserve(graph.states.size());
  const auto reach = [&](int state) {
    if (!std::exchange(alive[state], true)) reached.push_back(state);
  };
  for (size_t i = 0; i < graph.states.size(); ++i) {
    const Acceptor::State& state = graph.states[i];
    for (int arc = state.first_arc; arc < state.end_arc; ++arc) {
      ways[arc] = {int(i), std::exchange(last_way[graph.arcs[arc].next], arc)};
    }
    if (state.final_cost != kNever) reach(int(i));
  }
  for (size_t i = 0; i < reached.size(); ++i) {
    for (int way = last_way[reached[i]]; way >= 0; way = ways[way].another) reach(ways[way].source);
  }
  const auto arcs = graph.arcs.begin();
  const auto dead = [&](const Acceptor::Arc& arc) { return !alive[arc.next]; };
  for (auto& state : graph.states) {
    state.end_arc = int(std::remove_if(arcs + state.first_arc, arcs + state.end_arc, dead) - arcs);
  }
  return alive[0];
}

// The cost of either of two things happening.
double either(double a, double b) {
  if (a > b) std::swap(a, b);
  return b == kNever ? a : a - std::log1p(std::exp(a - b));
}

// As in Kaldi, paths with the same phones merge and their probabilities add up.
class Determiniser {
 public:
  explicit Determiniser(const Acceptor& graph)
      : graph_(graph), number_of_single_(graph.states.size(), -1) {}

  Acceptor run() {
    Acceptor result(graph_.states.size());
    number({{0, 0.0f}});
    for (size_t i = 0; i + 1 < first_members_.size(); ++i) {
      const double final_cost = explore(i);
      for (auto step = steps_.cbegin(); step != steps_.cend();) result.arcs.push_back(merge(step));
      result.close_state(graph_.states[members_[first_members_[i]].first].words_begun,
                         float(final_cost));
    }
    return result;
  }

 private:
  // States in order, each with a cost still owed. Costs are rounded, so that equal subsets are.
  using Subset = std::vector<std::pair<int, float>>;
  struct Step {
    int phone, state;
    double cost;
  };

  int number(const Subset& subset) {
    const int next = int(first_members_.size()) - 1;
    // Most subsets have one state, which then owes nothing.
    int& known = subset.size() == 1 ? number_of_single_[subset[0].first]
                                    : number_of_several_.try_emplace(subset, -1).first->second;
    if (known >= 0) return known;
    members_.insert(members_.end(), subset.begin(), subset.end());
    first_members_.push_back(members_.size());
    return known = next;
  }

  // Follows the empty labels from a subset, and lists where phones lead. Returns its final cost.
  double explore(size_t subset) {
    constexpr size_t kMaxSteps = 1'000'000;
    double final_cost = kNever;
    steps_.clear();
    pending_.assign(members_.begin() + first_members_[subset],
                    members_.begin() + first_members_[subset + 1]);
    for (size_t i = 0; i < pending_.size(); ++i) {
      if (pending_.size() + steps_.size() > kMaxSteps) {
        throw std::invalid_argument("The lexicon has a loop without phones.");
      }
      const auto [state, cost] = pending_[i];
      final_cost = either(final_cost, cost + graph_.states[state].final_cost);
      for (const auto& arc : graph_.arcs_of(state)) {
        if (arc.label == 0) {
          pending_.emplace_back(arc.next, cost + arc.cost);
        } else {
          steps_.push_back({arc.label, arc.next, cost + arc.cost});
        }
      }
    }
    std::sort(steps_.begin(), steps_.end(), [](const Step& a, const Step& b) {
      return std::tie(a.phone, a.state, a.cost) < std::tie(b.phone, b.state, b.cost);
    });
    return final_cost;
  }

  // The one arc for all steps with this one's phone. Moves `step` past them.
  Acceptor::Arc merge(std::vector<Step>::const_iterator& step) {
    constexpr double kCostSteps = 1 << 14;
    const int phone = step->phone;
    double total = kNever;
    pending_.clear();
    for (; step != steps_.cend() && step->phone == phone; ++step) {
      if (pending_.empty() || pending_.back().first != step->state) {
        pending_.emplace_back(step->state, kNever);
      }
      pending_.back().second = either(pending_.back().second, step->cost);
    }
    for (const auto& target : pending_) total = either(total, target.second);
    next_.clear();
    for (const auto& [state, cost] : pending_) {
      next_.emplace_back(state, float(std::round((cost - total) * kCostSteps) / kCostSteps));
    }
    return {phone, float(total), number(next_)};
  }

  const Acceptor& graph_;
  Subset members_, next_;
  std::vector<size_t> first_members_{0};
  std::vector<int> number_of_single_;
  std::map<Subset, int> number_of_several_;
  std::vector<std::pair<int, double>> pending_;
  std::vector<Step> steps_;
};

}  // namespace

Acceptor Lexicon::pronounce(const std::vector<int32_t>& words) const {
  Acceptor graph = compose(*this, words);
  if (!remove_dead_ends(graph)) {
    throw std::invalid_argument("The lexicon has no pronunciation for these words.");
  }
  return Determiniser(graph).run();
}

}  // namespace fastfeat
