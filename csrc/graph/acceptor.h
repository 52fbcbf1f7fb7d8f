// A weighted acceptor: the form that a transcript has until its HMMs are written out.
#pragma once

#include <limits>
#include <stdexcept>
#include <vector>

namespace fastfeat {

constexpr float kNever = std::numeric_limits<float>::infinity();

// Far above the 100,000 or so states of an hour of speech.
constexpr size_t kMaxStates = 2'000'000;

// State 0 is the start. Label 0 consumes nothing. Constructions number the states as they reach
// them and add them in that order. That is a breadth-first search, so none recurses.
struct Acceptor {
  struct Arc {
    int label;
    float cost;
    int next;
  };
  struct State {
    int first_arc, end_arc;
    int words_begun;  // By the labels that lead here.
    float final_cost;
  };
  struct Arcs {
    const Arc *first, *last;
    const Arc* begin() const { return first; }
    const Arc* end() const { return last; }
  };

  std::vector<State> states;
  std::vector<Arc> arcs;

  explicit Acceptor(size_t likely_states) {
    states.reserve(likely_states);
    arcs.reserve(2 * likely_states);
  }

  Arcs arcs_of(int state) const {
    return {arcs.data() + states[state].first_arc, arcs.data() + states[state].end_arc};
  }

  // Adds a state, with the arcs that were added since the last.
  void close_state(int words_begun, float final_cost) {
    const int first_arc = states.empty() ? 0 : states.back().end_arc;
    states.push_back({first_arc, int(arcs.size()), words_begun, final_cost});
    if (states.size() > kMaxStates || arcs.size() > 10 * kMaxStates) {
      throw std::invalid_argument("The transcript's graph has over 2 million states. Split it.");
    }
  }
};

}  // namespace fastfeat
