#include "graph/context.h"

#include <algorithm>
#include <string>

namespace fastfeat {

int Tree::pdf(const Window& window, int pdf_class) const {
  for (int at = 0; at >= 0;) {
    const Node& node = nodes.at(at);
    if (node.kind == kLeaf) return node.values.at(0);
    const int value = node.key < 0 ? pdf_class : window.at(node.key);
    if (node.kind == kSplit) {
      at = node.children.at(!std::binary_search(node.values.begin(), node.values.end(), value));
    } else {
      at = size_t(value) < node.children.size() ? node.children[value] : -1;
    }
  }
  return -1;
}

Hmm HmmSet::hmm_for(const Window& window) const {
  const int phone = window.at(tree.centre);
  Hmm hmm{&topologies.at(topology_of_phone.at(phone)), {}};
  hmm.states.reserve(hmm.topology->states.size());
  for (const Topology::State& state : hmm.topology->states) {
    const int entry_pdf = tree.pdf(window, state.entry_class);
    const int loop_pdf =
        state.loop_class == state.entry_class ? entry_pdf : tree.pdf(window, state.loop_class);
    const auto found = first_ids.find({phone, state.number, entry_pdf, loop_pdf});
    if (found == first_ids.end()) {
      throw std::invalid_argument(
          "The tree and the model do not belong together: the model lacks "
          "the state that the tree gives phone " +
          std::to_string(phone) + ".");
    }
    hmm.states.push_back({entry_pdf, loop_pdf, found->second});
  }
  return hmm;
}

// A phone's HMM is known only once the phones to its right are, so labels lag `delay` arcs behind.
// A state is a state of `phones`, then the last width - 1 phones. After the last phone, zeros are
// fed in to work off the lag, and the first number counts up to -1 meanwhile.
Acceptor HmmSet::add_context(const Acceptor& phones, std::vector<Hmm>& hmms) const {
  const int delay = tree.width - 1 - tree.centre;
  StateNumbers<std::map<Window, int>> numbers;
  numbers({});
  std::map<Window, int> label_of_window;
  std::map<std::vector<int>, int> label_of_ids;
  const auto label = [&](const Window& window) {
    const auto [known, is_new] = label_of_window.try_emplace(window, 0);
    if (!is_new || window[tree.centre] == 0) return known->second;
    Hmm hmm = hmm_for(window);
    std::vector<int> ids;
    ids.reserve(hmm.states.size());
    for (const Hmm::State& state : hmm.states) ids.push_back(state.first_id);
    const auto [tied, is_distinct] = label_of_ids.try_emplace(std::move(ids), int(hmms.size()) + 1);
    if (is_distinct) hmms.push_back(std::move(hmm));
    return known->second = tied->second;
  };

  Acceptor result;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Window& key = numbers.key(i);
    Acceptor::State& state = result.states.emplace_back();
    const auto feed = [&](int phone, float cost, int next) {
      Window window{};
      std::copy(key.begin() + 1, key.end(), window.begin());
      window[tree.width - 1] = phone;
      const int hmm = label(window);
      window[0] = next;
      state.arcs.push_back({hmm, cost, numbers(window)});
    };
    if (key[0] == -1) {
      state.final_cost = 0;
    } else if (key[0] < 0) {
      feed(0, 0, key[0] + 1);
    } else {
      const Acceptor::State& source = phones.states[key[0]];
      for (const auto& arc : source.arcs) feed(arc.label, arc.cost, arc.next);
      if (delay == 0) state.final_cost = source.final_cost;
      if (delay > 0 && source.final_cost != kNever) feed(0, source.final_cost, -delay);
    }
  }
  return result;
}

}  // namespace fastfeat
