#include "search/decoder.h"

namespace fastfeat {
namespace {

FrameAlignment spell_out(const Path& path, const Graph& graph, int frames, float acoustic_scale) {
  FrameAlignment found;
  found.ids.resize(frames);
  found.cost = path.cost;
  const Graph::Node& last = graph.nodes[graph.arcs[path.steps.back().arc].target];
  double graph_cost = last.final_cost;
  int leaving_id = last.final_id, end = frames;
  for (auto step = path.steps.rbegin(); step != path.steps.rend(); ++step) {
    const Graph::Arc& arc = graph.arcs[step->arc];
    const Graph::Node& node = graph.nodes[arc.target];
    const int loops = end - step->frame - 1;
    found.ids[step->frame] = leaving_id;
    std::fill_n(found.ids.begin() + step->frame + 1, loops, node.loop_id);
    graph_cost += arc.cost + (loops ? double(loops) * node.loop_cost : 0);
    leaving_id = arc.id;
    end = step->frame;
  }
  found.log_likelihood = (graph_cost - path.cost) / acoustic_scale;
  return found;
}

void list_phones(const Path& path, const Graph& graph, const IdTables& ids, FrameAlignment& found) {
  for (const Path::Step& step : path.steps) {
    if (step.frame > 0 && !ids.ends_phone.at(graph.arcs[step.arc].id)) continue;
    found.phones.push_back(ids.phones.at(found.ids[step.frame]));
    found.bounds.push_back(step.frame);
  }
  found.bounds.push_back(int(found.ids.size()));
}

}  // namespace

Graph Decoder::weigh(Graph graph) const {
  const auto cost_of = [&](int id) { return id ? ids.costs.at(id) : 0; };
  for (Graph::Arc& arc : graph.arcs) arc.cost += cost_of(arc.id);
  for (Graph::Node& node : graph.nodes) {
    node.loop_cost += cost_of(node.loop_id);
    node.final_cost += cost_of(node.final_id);
    if (std::max<unsigned>(node.entry_pdf, node.loop_pdf) >= unsigned(gmms.pdfs())) {
      throw std::invalid_argument("The graph has a pdf that the model lacks.");
    }
  }
  return graph;
}

FrameAlignment Decoder::align(const Graph& graph, FeatureRows features,
                              const std::vector<float>& beams, Poll& poll) const {
  const Graph weighted = weigh(graph);
  Scorer scorer(gmms, features);
  for (size_t attempt = 0; attempt < beams.size(); ++attempt) {
    const Path path = best_path(weighted, scorer, acoustic_scale, beams[attempt], poll);
    if (path.steps.empty()) continue;
    FrameAlignment found = spell_out(path, weighted, features.frames, acoustic_scale);
    found.retried = attempt > 0;
    list_phones(path, weighted, ids, found);
    return found;
  }
  return {};
}

}  // namespace fastfeat
