// A weighted acceptor: the form that a transcript has until its HMMs are written out.
#pragma once

#include <limits>
#include <stdexcept>
#include <vector>

namespace fastfeat {

constexpr float kNever = std::numeric_limits<float>::infinity();

// State 0 is the start. Label 0 consumes nothing.
struct Acceptor {
  struct Arc {
    int label;
    float cost;
    int next;
  };
  struct State {
    std::vector<Arc> arcs;
    float final_cost = kNever;
  };
  std::vector<State> states;
};

// Far above the 100,000 or so states of an hour of speech.
constexpr size_t kMaxStates = 2'000'000;

// Numbers the states that a construction reaches. Visiting them in that order is a breadth-first
// search, so no construction recurses.
template <class Map>
class StateNumbers {
 public:
  using Key = typename Map::key_type;

  int operator()(const Key& key) {
    const auto [entry, is_new] = numbers_.try_emplace(key, int(keys_.size()));
    if (is_new) keys_.push_back(&entry->first);
    if (keys_.size() > kMaxStates) {
      throw std::invalid_argument("The transcript's graph has over 2 million states. Split it.");
    }
    return entry->second;
  }

  size_t size() const { return keys_.size(); }
  const Key& key(size_t number) const { return *keys_[number]; }

 private:
  Map numbers_;
  std::vector<const Key*> keys_;
};

}  // namespace fastfeat
