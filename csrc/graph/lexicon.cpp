#include "graph/lexicon.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

namespace fastfeat {
namespace {

// A state is a state of the lexicon and the number of words said so far.
Acceptor compose(const Lexicon& lexicon, const std::vector<int32_t>& words) {
  StateNumbers<std::unordered_map<uint64_t, int>> numbers;
  const auto number = [&](int state, uint64_t said) {
    return numbers(said << 32 | uint32_t(state));
  };
  number(lexicon.start, 0);
  Acceptor result;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const size_t from = uint32_t(numbers.key(i)), said = numbers.key(i) >> 32;
    Acceptor::State& state = result.states.emplace_back();
    const auto follow = [&](int32_t word, size_t said_after) {
      const auto end = lexicon.arcs.begin() + lexicon.first_arcs[from + 1];
      auto arc = std::partition_point(lexicon.arcs.begin() + lexicon.first_arcs[from], end,
                                      [&](const Lexicon::Arc& each) { return each.word < word; });
      for (; arc != end && arc->word == word; ++arc) {
        if (arc->cost == kNever) continue;
        state.arcs.push_back({arc->phone, arc->cost, number(arc->next, said_after)});
      }
    };
    follow(0, said);
    if (said < words.size()) {
      follow(words[said], said + 1);
    } else {
      state.final_cost = lexicon.final_costs[from];
    }
  }
  return result;
}

// Cuts the arcs from which the end cannot be reached. Returns false if it cannot from the start.
bool remove_dead_ends(Acceptor& graph) {
  std::vector<std::vector<int>> sources(graph.states.size());
  std::vector<char> alive(graph.states.size());
  std::vector<int> pending;
  for (size_t i = 0; i < graph.states.size(); ++i) {
    for (const auto& arc : graph.states[i].arcs) sources[arc.next].push_back(int(i));
    if (graph.states[i].final_cost != kNever) pending.push_back(int(i));
  }
  while (!pending.empty()) {
    const int state = pending.back();
    pending.pop_back();
    if (!alive[state]) pending.insert(pending.end(), sources[state].begin(), sources[state].end());
    alive[state] = true;
  }
  for (auto& state : graph.states) {
    const auto dead = [&](const Acceptor::Arc& arc) { return !alive[arc.next]; };
    state.arcs.erase(std::remove_if(state.arcs.begin(), state.arcs.end(), dead), state.arcs.end());
  }
  return alive[0];
}

// The cost of either of two things happening.
double either(double a, double b) {
  if (a > b) std::swap(a, b);
  return b == kNever ? a : a - std::log1p(std::exp(a - b));
}

// States, each with a cost still owed. Costs are rounded, so that equal subsets compare equal.
using Subset = std::vector<std::pair<int, float>>;
using Costs = std::map<int, double>;

void add_cost(Costs& costs, int state, double cost) {
  const auto [entry, is_new] = costs.try_emplace(state, cost);
  if (!is_new) entry->second = either(entry->second, cost);
}

// Follows the empty labels from a subset. Returns its final cost and where each phone leads.
double explore(const Acceptor& graph, const Subset& subset, std::map<int, Costs>& by_phone) {
  constexpr size_t kMaxSteps = 1'000'000;
  double final_cost = kNever;
  std::vector<std::pair<int, double>> pending(subset.begin(), subset.end());
  for (size_t step = 0; step < pending.size(); ++step) {
    if (pending.size() > kMaxSteps)
      throw std::invalid_argument("The lexicon has a loop without phones.");
    const auto [state, cost] = pending[step];
    final_cost = either(final_cost, cost + graph.states[state].final_cost);
    for (const auto& arc : graph.states[state].arcs) {
      if (arc.label == 0) {
        pending.emplace_back(arc.next, cost + arc.cost);
      } else {
        add_cost(by_phone[arc.label], arc.next, cost + arc.cost);
      }
    }
  }
  return final_cost;
}

// As in Kaldi, paths with the same phones merge and their probabilities add up.
Acceptor determinise(const Acceptor& graph) {
  constexpr double kCostSteps = 1 << 14;
  StateNumbers<std::map<Subset, int>> numbers;
  numbers({{0, 0.0f}});
  Acceptor result;
  for (size_t i = 0; i < numbers.size(); ++i) {
    std::map<int, Costs> by_phone;
    Acceptor::State& state = result.states.emplace_back();
    state.final_cost = float(explore(graph, numbers.key(i), by_phone));
    for (const auto& [phone, costs] : by_phone) {
      double total = kNever;
      for (const auto& entry : costs) total = either(total, entry.second);
      Subset next;
      for (const auto& [target, cost] : costs) {
        next.emplace_back(target, float(std::round((cost - total) * kCostSteps) / kCostSteps));
      }
      state.arcs.push_back({phone, float(total), numbers(next)});
    }
  }
  return result;
}

}  // namespace

Acceptor Lexicon::pronounce(const std::vector<int32_t>& words) const {
  Acceptor graph = compose(*this, words);
  return remove_dead_ends(graph) ? determinise(graph) : Acceptor();
}

}  // namespace fastfeat
