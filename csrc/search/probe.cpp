#include "search/probe.h"

#include <cstdlib>

namespace fastfeat {
namespace {

// In units of log-likelihood.
constexpr float kBeam = 240, kTieBreakForEachWord = 0.002f;

Graph open_at_both_ends(Graph graph, int expected_word, float scale) {
  std::vector<Graph::Arc> entries;
  for (const Graph::Phone& phone : graph.phones) {
    const float distance = float(std::abs(phone.words_begun - expected_word));
    entries.push_back({-1, phone.first_node, 0, scale * kTieBreakForEachWord * distance});
  }
  graph.num_entries = int(entries.size());
  graph.arcs.insert(graph.arcs.begin(), entries.begin(), entries.end());
  for (Graph::Node& node : graph.nodes) {
    node.first_arc += graph.num_entries;
    node.end_arc += graph.num_entries;
    node.final_cost = 0;
  }
  return graph;
}

const Graph::Phone& phone_of(const Graph& graph, int node) {
  const auto is_begun = [&](const Graph::Phone& phone) { return phone.first_node <= node; };
  return std::partition_point(graph.phones.begin(), graph.phones.end(), is_begun)[-1];
}

}  // namespace

Probe probe(const Decoder& decoder, const Graph& graph, FeatureRows features,
            const std::vector<int>& pauses, int expected_word, Poll& poll) {
  const float scale = decoder.acoustic_scale;
  const Graph open = open_at_both_ends(decoder.weigh(graph), expected_word, scale);
  Scorer scorer(decoder.gmms, features);
  Probe found;
  int pause_start = 0;  // 0 outside a pause, and in one that began before these frames.
  bool was_pause = false;
  for (const Path::Step& step : best_path(open, scorer, scale, scale * kBeam, poll).steps) {
    const Graph::Phone& phone = phone_of(open, open.arcs[step.arc].target);
    const bool is_pause = std::count(pauses.begin(), pauses.end(), phone.phone);
    if (step.frame == 0) found.first_word = phone.words_begun;
    if (is_pause && !was_pause) pause_start = step.frame;
    if (!is_pause && was_pause && pause_start > 0 &&
        step.frame - pause_start > found.pause_frames) {
      found.pause_frames = step.frame - pause_start;
      found.pause_middle = (pause_start + step.frame) / 2;
      found.words_before_pause = found.last_word;
    }
    found.last_word = phone.words_begun;
    was_pause = is_pause;
  }
  return found;
}

}  // namespace fastfeat
