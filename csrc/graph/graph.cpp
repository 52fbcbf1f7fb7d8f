#include "graph/graph.h"

namespace fastfeat {
namespace {

// One copy of an HMM serves all the arcs that share their label and their target.
class Expander {
 public:
  Expander(const Acceptor& labelled, const std::vector<Hmm>& hmms)
      : labelled_(labelled), hmms_(hmms), copies_(labelled.arcs.size()) {
    first_nodes_.reserve(labelled.arcs.size() + 1);
  }

  // Adds an arc to each node that can follow `state`. Returns the cost of ending there instead.
  float connect(int source, int state, int id, float cost, std::vector<Graph::Arc>& arcs) {
    for (const auto& arc : labelled_.arcs_of(state)) {
      if (arc.label == 0) {  // Only while the window of phones first fills.
        connect(source, arc.next, id, cost + arc.cost, arcs);
        continue;
      }
      const int first = first_node(arc.label, arc.next);
      for (int entry : hmms_[arc.label - 1].topology->entries) {
        arcs.push_back({source, first + entry, id, cost + arc.cost});
      }
    }
    return cost + labelled_.states[state].final_cost;
  }

  void expand(Graph& graph) {
    for (size_t copy = 0; copy < copies_.size(); ++copy) {
      const auto [label, next] = copies_[copy];
      const Hmm& hmm = hmms_[label - 1];
      graph.phones.push_back({hmm.phone, labelled_.states[next].words_begun, first_nodes_[copy],
                              first_nodes_[copy + 1]});
      for (size_t i = 0; i < hmm.states.size(); ++i) {
        const Topology::State& shape = hmm.topology->states[i];
        const Hmm::State& state = hmm.states[i];
        const int source = int(graph.nodes.size());
        const int loop_id = shape.loop < 0 ? 0 : state.first_id + shape.loop;
        Graph::Node node{state.entry_pdf,      state.loop_pdf,         loop_id,
                         loop_id ? 0 : kNever, int(graph.arcs.size()), 0};
        for (const Topology::Move& move : shape.moves) {
          const int id = state.first_id + move.transition;
          if (move.target != Topology::kExit) {
            graph.arcs.push_back({source, first_nodes_[copy] + move.target, id, 0});
          } else if (const float ending = connect(source, next, id, 0, graph.arcs);
                     ending < node.final_cost) {
            node.final_id = id;
            node.final_cost = ending;
          }
        }
        node.end_arc = int(graph.arcs.size());
        graph.nodes.push_back(node);
      }
      if (graph.nodes.size() + graph.arcs.size() > 10 * kMaxStates) {
        throw std::invalid_argument("The transcript's graph has over 20 million arcs. Split it.");
      }
    }
  }

 private:
  int first_node(int label, int next) {
    const size_t copy = copies_(label, next);
    if (copy + 1 == first_nodes_.size()) {
      first_nodes_.push_back(first_nodes_.back() + int(hmms_[label - 1].states.size()));
    }
    return first_nodes_[copy];
  }

  const Acceptor& labelled_;
  const std::vector<Hmm>& hmms_;
  PairNumbers copies_;
  std::vector<int> first_nodes_{0};
};

}  // namespace

Graph expand_hmms(const Acceptor& labelled, const std::vector<Hmm>& hmms) {
  Graph graph;
  graph.phones.reserve(labelled.arcs.size());
  graph.nodes.reserve(3 * labelled.arcs.size());
  graph.arcs.reserve(6 * labelled.arcs.size());
  Expander expander(labelled, hmms);
  expander.connect(-1, 0, 0, 0, graph.arcs);
  graph.num_entries = int(graph.arcs.size());
  expander.expand(graph);
  return graph;
}

void append_trap(Graph& graph) {
  const Graph original = graph;
  const int size = int(original.nodes.size());
  graph.arcs.resize(graph.num_entries);
  graph.nodes.clear();
  for (const int offset : {0, size}) {
    for (Graph::Node node : original.nodes) {
      const int source = int(graph.nodes.size()), first_arc = int(graph.arcs.size());
      for (int i = node.first_arc; i < node.end_arc; ++i) {
        const Graph::Arc& arc = original.arcs[i];
        graph.arcs.push_back({source, arc.target + offset, arc.id, arc.cost});
      }
      if (offset > 0) node.final_cost = kNever;
      for (int i = 0; i < original.num_entries && node.final_cost != kNever; ++i) {
        const Graph::Arc& arc = original.arcs[i];
        graph.arcs.push_back(
            {source, arc.target + size, node.final_id, node.final_cost + arc.cost});
      }
      node.first_arc = first_arc;
      node.end_arc = int(graph.arcs.size());
      graph.nodes.push_back(node);
    }
  }
}

}  // namespace fastfeat
