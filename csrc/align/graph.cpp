#include "align/graph.h"

namespace fastfeat {
namespace {

// One copy of an HMM serves all the arcs that share their label and their target.
class Expander {
 public:
  Expander(const Acceptor& labelled, const std::vector<Hmm>& hmms)
      : labelled_(labelled), hmms_(hmms) {}

  // Adds an arc to each node that can follow `state`.
  void connect(int state, int id, float cost, std::vector<Graph::Arc>& arcs) {
    const Acceptor::State& from = labelled_.states[state];
    if (from.final_cost != kNever) arcs.push_back({Graph::kEnd, id, cost + from.final_cost});
    for (const auto& arc : from.arcs) {
      if (arc.label == 0) {  // Only while the window of phones first fills.
        connect(arc.next, id, cost + arc.cost, arcs);
        continue;
      }
      const int first = first_node(arc.label, arc.next);
      for (int entry : hmms_[arc.label - 1].topology->entries) {
        arcs.push_back({first + entry, id, cost + arc.cost});
      }
    }
  }

  void expand(const std::vector<float>& costs, Graph& graph) {
    for (size_t copy = 0; copy < copies_.size(); ++copy) {
      const auto [label, next] = copies_.key(copy);
      const Hmm& hmm = hmms_[label - 1];
      for (size_t i = 0; i < hmm.states.size(); ++i) {
        const Topology::State& shape = hmm.topology->states[i];
        const Hmm::State& state = hmm.states[i];
        const int first_arc = int(graph.arcs.size());
        for (const Topology::Move& move : shape.moves) {
          const int id = state.first_id + move.transition;
          if (move.target == Topology::kExit) {
            connect(next, id, costs.at(id), graph.arcs);
          } else {
            graph.arcs.push_back({first_nodes_[copy] + move.target, id, costs.at(id)});
          }
        }
        const int loop_id = shape.loop < 0 ? 0 : state.first_id + shape.loop;
        graph.nodes.push_back({state.entry_pdf, state.loop_pdf, loop_id,
                               loop_id ? costs.at(loop_id) : kNever, first_arc,
                               int(graph.arcs.size())});
      }
      if (graph.nodes.size() + graph.arcs.size() > 10 * kMaxStates) {
        throw std::invalid_argument("The transcript's graph has over 20 million arcs. Split it.");
      }
    }
  }

 private:
  int first_node(int label, int next) {
    const size_t copy = copies_({label, next});
    if (copy + 1 == first_nodes_.size()) {
      first_nodes_.push_back(first_nodes_.back() + int(hmms_[label - 1].states.size()));
    }
    return first_nodes_[copy];
  }

  const Acceptor& labelled_;
  const std::vector<Hmm>& hmms_;
  StateNumbers<std::map<std::pair<int, int>, int>> copies_;
  std::vector<int> first_nodes_{0};
};

}  // namespace

Graph expand_hmms(const Acceptor& labelled, const std::vector<Hmm>& hmms,
                  const std::vector<float>& costs) {
  Graph graph;
  Expander expander(labelled, hmms);
  expander.connect(0, 0, 0, graph.entries);
  expander.expand(costs, graph);
  return graph;
}

void append_trap(Graph& graph) {
  const Graph original = std::move(graph);
  const int size = int(original.nodes.size());
  graph = {original.entries, {}, {}};
  for (const int offset : {0, size}) {
    for (Graph::Node node : original.nodes) {
      const int first_arc = int(graph.arcs.size());
      for (int i = node.first_arc; i < node.end_arc; ++i) {
        const Graph::Arc arc = original.arcs[i];
        if (arc.target != Graph::kEnd) {
          graph.arcs.push_back({arc.target + offset, arc.id, arc.cost});
        } else if (offset == 0) {
          graph.arcs.push_back(arc);
          for (const Graph::Arc& entry : original.entries) {
            if (entry.target == Graph::kEnd) continue;
            graph.arcs.push_back({entry.target + size, arc.id, arc.cost + entry.cost});
          }
        }
      }
      node.first_arc = first_arc;
      node.end_arc = int(graph.arcs.size());
      graph.nodes.push_back(node);
    }
  }
}

}  // namespace fastfeat
