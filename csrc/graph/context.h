// From phones to HMMs, through the phonetic decision tree.
#pragma once

#include <array>
#include <map>

#include "graph/acceptor.h"
#include "graph/pair_numbers.h"

namespace fastfeat {

// Consecutive phones, followed by zeros.
using Window = std::array<int, 16>;

struct Tree {
  enum Kind { kLeaf, kTable, kSplit };
  struct Node {
    Kind kind;
    int key;                    // A place in the window of phones; -1 asks for the pdf class.
    std::vector<int> values;    // The pdf of a leaf, or the sorted values for a split's "yes".
    std::vector<int> children;  // Later nodes, or -1 for none.
  };
  int width, centre;
  std::vector<Node> nodes;

  // -1 if the tree has no answer.
  int pdf(const Window& window, int pdf_class) const;
};

// The emitting states of a phone's HMM.
struct Topology {
  static constexpr int kExit = -1;
  struct Move {
    int transition;  // Its place among the state's transitions.
    int target;      // An index into `states`, or kExit.
  };
  struct State {
    int number, entry_class, loop_class;
    int loop;  // The self-loop's place among the transitions, or -1.
    std::vector<Move> moves;
  };
  std::vector<int> entries;
  std::vector<State> states;
};

// A phone in one context.
struct Hmm {
  struct State {
    int entry_pdf, loop_pdf, first_id;
  };
  int phone;
  const Topology* topology;
  std::vector<State> states;
};

struct HmmSet {
  Tree tree;
  std::vector<Topology> topologies;
  std::map<int, int> topology_of_phone;
  // From (phone, state, entry pdf, loop pdf) to the first of that state's transition-ids.
  std::map<std::array<int, 4>, int> first_ids;

  Hmm hmm_for(const Window& window) const;
};

// Gives phones their HMMs, and remembers what the tree answered for later transcripts.
class Contexts {
 public:
  explicit Contexts(const HmmSet& set) : set_(&set), histories_{Window{}} {
    number_of_history_[Window{}] = 0;
  }

  // Labels become 1 + an index into `hmms()`. Context crosses words and silence.
  Acceptor relabel(const Acceptor& phones);

  const std::vector<Hmm>& hmms() const { return hmms_; }
  size_t size() const { return outcomes_.size(); }

 private:
  // What one more phone gives, after a history of the last width - 1.
  struct Outcome {
    int label = -1, history = 0;
  };
  Outcome feed(int history, int phone);
  int label_of(const Window& window);

  const HmmSet* set_;
  std::vector<Window> histories_;
  std::map<Window, int> number_of_history_;
  PairNumbers feeds_{256};
  std::vector<Outcome> outcomes_;
  std::vector<Hmm> hmms_;
  std::map<std::vector<int>, int> label_of_ids_;
};

}  // namespace fastfeat
