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
  Hmm hmm{phone, &topologies.at(topology_of_phone.at(phone)), {}};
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

// Contexts whose states are all tied share a label.
int Contexts::label_of(const Window& window) {
  if (window[set_->tree.centre] == 0) return 0;
  Hmm hmm = set_->hmm_for(window);
  std::vector<int> ids;
  for (const Hmm::State& state : hmm.states) ids.push_back(state.first_id);
  const auto [tied, is_new] = label_of_ids_.try_emplace(std::move(ids), int(hmms_.size()) + 1);
  if (is_new) hmms_.push_back(std::move(hmm));
  return tied->second;
}

Contexts::Outcome Contexts::feed(int history, int phone) {
  const size_t number = feeds_(history, phone);
  if (number == outcomes_.size()) outcomes_.emplace_back();
  if (outcomes_[number].label >= 0) return outcomes_[number];
  Window window = histories_[history], rest{};
  window[set_->tree.width - 1] = phone;
  std::copy(window.begin() + 1, window.end(), rest.begin());
  const auto [known, is_new] = number_of_history_.try_emplace(rest, int(histories_.size()));
  if (is_new) histories_.push_back(rest);
  return outcomes_[number] = {label_of(window), known->second};
}

// A phone's HMM is known only once the phones to its right are, so labels lag `delay` arcs behind.
// A state is a state of `phones` and a history. After the last phone, zeros are fed in to work off
// the lag, and the first number counts up to -1 meanwhile.
Acceptor Contexts::relabel(const Acceptor& phones) {
  const int delay = set_->tree.width - 1 - set_->tree.centre;
  const size_t likely_states = 2 * phones.arcs.size();
  PairNumbers numbers(likely_states);
  numbers(0, 0);
  std::vector<int> parents{0};
  parents.reserve(likely_states);
  Acceptor result(likely_states);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int source = numbers[i].first, history = numbers[i].second;
    const auto add_arc = [&](int phone, float cost, int next) {
      const Outcome outcome = feed(history, phone);
      result.arcs.push_back({outcome.label, cost, numbers(next, outcome.history)});
      if (parents.size() < numbers.size()) parents.push_back(int(i));
    };
    float final_cost = source == -1 ? 0 : kNever;
    if (source < -1) add_arc(0, 0, source + 1);
    if (source >= 0) {
      for (const auto& arc : phones.arcs_of(source)) add_arc(arc.label, arc.cost, arc.next);
      const float ending = phones.states[source].final_cost;
      if (delay == 0) final_cost = ending;
      if (delay > 0 && ending != kNever) add_arc(0, ending, -delay);
    }
    size_t labelled = i;
    for (int lag = 0; lag < delay; ++lag) labelled = parents[labelled];
    result.close_state(phones.states[numbers[labelled].first].words_begun, final_cost);
  }
  return result;
}

}  // namespace fastfeat
