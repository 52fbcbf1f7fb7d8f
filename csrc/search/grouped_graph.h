// A graph as the search's kernels take it.
#pragma once

#include "graph/graph.h"
#include "search/trellis.h"

namespace fastfeat {

// Place p of the columns is node p - 1. Place 0 stands for the start, from which the entries lead.
// The arcs must be in the order of their sources, the entries first.
class GroupedGraph {
 public:
  GroupedGraph(const Graph& graph, int lanes)
      : lanes_(lanes),
        groups_(graph.nodes.size() / lanes + 1),
        loop_costs_(groups_.size() * lanes, kNever) {
    for (size_t node = 0; node < graph.nodes.size(); ++node) {
      loop_costs_[node + 1] = graph.nodes[node].loop_cost;
    }
    make_room(std::min<size_t>(8 * groups_.size(), 1024));
    // For each place, the last link into it; for each group, the first link into it from the
    // group in hand. `later_` chains the rest of those.
    std::vector<int> last_into(loop_costs_.size(), kNoLink), first_into(groups_.size(), kNoLink);
    const int shift = __builtin_ctz(lanes);
    for (size_t index = 0; index < graph.arcs.size(); ++index) {
      const Graph::Arc& arc = graph.arcs[index];
      const int source = arc.source + 1, target = arc.target + 1;
      Group& group = groups_[source >> shift];
      if (group.end_link == 0) group.first_link = int(targets_.size());
      const int last = last_into[target];
      const bool follows = last >= group.first_link;
      int link = follows ? later_[last] : first_into[target >> shift];
      if (link < group.first_link) {
        link = add_link(target >> shift);
        (follows ? later_[last] : first_into[target >> shift]) = link;
        group.end_link = link + 1;
      }
      last_into[target] = link;
      const size_t at = size_t(link) * lanes + (target & (lanes - 1));
      source_lanes_[at] = source & (lanes - 1);
      arcs_[at] = int(index);
      costs_[at] = arc.cost;
    }
  }

  const std::vector<Group>& groups() const { return groups_; }
  const std::vector<float>& loop_costs() const { return loop_costs_; }
  Links links() const {
    return {targets_.data(), source_lanes_.data(), arcs_.data(), costs_.data()};
  }

 private:
  static constexpr int kNoLink = -1;

  int add_link(int target) {
    targets_.push_back(target);
    later_.push_back(kNoLink);
    if (targets_.size() * lanes_ > costs_.size()) make_room(targets_.size() * 3 / 2);
    return int(targets_.size()) - 1;
  }

  void make_room(size_t links) {
    targets_.reserve(links);
    later_.reserve(links);
    source_lanes_.resize(links * lanes_);
    arcs_.resize(links * lanes_);
    costs_.resize(links * lanes_, kNever);
  }

  int lanes_;
  std::vector<Group> groups_;
  std::vector<float> loop_costs_, costs_;
  std::vector<int> targets_, later_;
  std::vector<int32_t> source_lanes_, arcs_;
};

}  // namespace fastfeat
