// The graph that is searched: one node for each emitting HMM state.
#pragma once

#include "graph/context.h"

namespace fastfeat {

// A visit to a node lasts one frame or more. Kaldi "reorders" transitions, so the first frame has
// the pdf and the id of the transition that ends the visit, and the rest those of the self-loop.
struct Graph {
  struct Arc {
    int source, target;  // The arcs into the graph have no source: -1.
    int id;              // The transition-id.
    float cost;
  };
  struct Node {
    int entry_pdf, loop_pdf, loop_id;
    float loop_cost;
    int first_arc, end_arc;
    int final_id = 0;
    float final_cost = kNever;
  };
  // One phone's HMM, at one place in the transcript.
  struct Phone {
    int phone, words_begun;
    int first_node, end_node;
  };
  int num_entries = 0;  // The first arcs lead into the graph.
  std::vector<Arc> arcs;
  std::vector<Node> nodes;
  std::vector<Phone> phones;
};

// The costs are the lexicon's alone, so that the graph serves every model with the same tree.
Graph expand_hmms(const Acceptor& labelled, const std::vector<Hmm>& hmms);

// Kaldi's "careful" alignment: a copy without an end follows the graph. A search that used up the
// transcript too early then runs on into the copy and fails, instead of waiting at the end.
void append_trap(Graph& graph);

}  // namespace fastfeat
