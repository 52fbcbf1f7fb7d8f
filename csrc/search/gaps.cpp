#include "search/gaps.h"

// Beside each pause of the graph stand fillers, which fit any sound fairly well. A place is a
// number of words said. Some fillers form a chain, along which a path passes over words.
namespace fastfeat {
namespace {

// In units of log-likelihood. Most of a gap's cost is paid on leaving it, so that few fillers start
// words of their own.
constexpr float kEntryCost = 20;
// Of each frame in a filler that passes over words, so that it does not stand in for them.
constexpr float kUnsaidFrameCost = 5, kOptionalFrameCost = 2;
constexpr int kStrides[] = {1, 8, 64};  // In words a frame.

constexpr int kInAWord = -1, kStart = -1;

// The fillers of one place. A gap opens for one frame, and untyped speech closes for one.
enum Filler { kOpening, kUntyped, kClosing, kAfterUnsaid, kAfterOptional, kFillers };

class LooseGraph {
 public:
  LooseGraph(const Graph& strict, const GapSettings& settings, int first_pdf, float scale)
      : settings_(settings),
        first_filler_(int(strict.nodes.size())),
        sound_pdf_(first_pdf),
        edge_pdf_(first_pdf + 1),
        noise_pdf_(first_pdf + 2),
        scale_(scale),
        places_(strict.nodes.size(), kInAWord) {
    find_pauses(strict);
    optional_ends_.resize(words() + 1);
    for (const auto& [first, end] : settings.optional) {
      if (first >= 0 && first < end && end <= words()) optional_ends_[first] = end;
    }
    copy_arcs(strict, kStart, 0, strict.num_entries, false);
    graph_.num_entries = int(graph_.arcs.size());
    for (int source = 0; source < first_filler_; ++source) {
      const Graph::Node& node = strict.nodes[source];
      const int first_arc = int(graph_.arcs.size());
      copy_arcs(strict, source, node.first_arc, node.end_arc, node.final_cost != kNever);
      add_node(node, first_arc);
    }
    for (int place = 0; place <= words(); ++place) add_fillers(place);
    loosen_noises(strict);
  }

  const Graph& graph() const { return graph_; }
  int words() const { return int(onward_.size()) - 1; }
  bool is_filler(int node) const { return node >= first_filler_; }
  int place_of_filler(int node) const { return (node - first_filler_) / kFillers; }

  // Where a path was that has entered this filler from a word or a pause.
  int place_before(int node) const {
    const int place = place_of_filler(node);
    if (node != filler(place, kAfterOptional)) return place;
    return int(std::find(optional_ends_.begin(), optional_ends_.end(), place) -
               optional_ends_.begin());
  }

 private:
  int filler(int place, Filler kind) const { return first_filler_ + place * kFillers + kind; }

  void find_pauses(const Graph& strict) {
    const std::vector<int>& pauses = settings_.pauses;
    for (const Graph::Phone& phone : strict.phones) {
      if (size_t(phone.words_begun) >= onward_.size()) onward_.resize(phone.words_begun + 1);
      if (!std::count(pauses.begin(), pauses.end(), phone.phone)) continue;
      onward_[phone.words_begun].push_back(phone.first_node);
      std::fill(&places_[phone.first_node], places_.data() + phone.end_node, phone.words_begun);
    }
    for (const Graph::Arc& arc : strict.arcs) {
      if (arc.source == kStart || places_[arc.source] == kInAWord) continue;
      std::vector<int>& onward = onward_[places_[arc.source]];
      const bool is_known = std::count(onward.begin(), onward.end(), arc.target);
      if (places_[arc.target] == kInAWord && !is_known) onward.push_back(arc.target);
    }
  }

  // Many models have hardly trained these phones, and would lose the words around them.
  void loosen_noises(const Graph& strict) {
    const std::vector<int>& noises = settings_.noises;
    for (const Graph::Phone& phone : strict.phones) {
      if (!std::count(noises.begin(), noises.end(), phone.phone)) continue;
      for (int at = phone.first_node; at < phone.end_node; ++at) {
        Graph::Node& node = graph_.nodes[at];
        node.entry_pdf = node.loop_pdf = noise_pdf_;
      }
    }
  }

  void add_arc(int source, int target, float cost) {
    graph_.arcs.push_back({source, target, 0, scale_ * cost});
  }

  void add_node(Graph::Node node, int first_arc) {
    node.first_arc = first_arc;
    node.end_arc = int(graph_.arcs.size());
    graph_.nodes.push_back(node);
  }

  // Wherever a pause may begin or end, a gap may begin.
  void copy_arcs(const Graph& strict, int source, int first_arc, int end_arc, bool is_final) {
    const int here = source == kStart ? kInAWord : places_[source];
    int place = is_final ? words() : kInAWord;
    for (int arc = first_arc; arc < end_arc; ++arc) {
      graph_.arcs.push_back(strict.arcs[arc]);
      const int there = places_[strict.arcs[arc].target];
      if (there != here) place = std::max(here, there);
    }
    if (place == kInAWord) return;
    add_arc(source, filler(place, kOpening), kEntryCost);
    if (const int end = optional_ends_[place]) add_arc(source, filler(end, kAfterOptional), 0);
  }

  struct Way {
    int target;
    float cost;
  };

  // With an `exit_cost`, it leads on to the words too. All costs are in units of log-likelihood.
  void add_filler(int pdf, float loop_cost, const std::vector<Way>& ways, float exit_cost,
                  float final_cost) {
    const int source = int(graph_.nodes.size()), first_arc = int(graph_.arcs.size());
    for (const Way& way : ways) add_arc(source, way.target, way.cost);
    if (exit_cost != kNever) {
      for (const int target : onward_[place_of_filler(source)]) add_arc(source, target, exit_cost);
    }
    add_node({pdf, pdf, 0, scale_ * loop_cost, 0, 0, 0, scale_ * final_cost}, first_arc);
  }

  // In the order of `Filler`.
  void add_fillers(int place) {
    const float here = settings_.place_costs.at(place), word = settings_.word_cost;
    const float untyped = settings_.untyped_cost - kEntryCost;
    const float unsaid = settings_.unsaid_cost - kEntryCost + here;
    const float ending = place == words() ? 0 : kNever;
    const int sound = filler(place, kUntyped);

    std::vector<Way> opened{{sound, here}}, skipped{{sound, unsaid + kEntryCost}};
    for (const int stride : kStrides) {
      if (place + stride > words()) break;
      const int later = filler(place + stride, kAfterUnsaid);
      if (stride == 1) opened.push_back({later, here + word});
      skipped.push_back({later, word * float(stride)});
    }
    add_filler(edge_pdf_, kNever, opened, kNever, kNever);
    add_filler(sound_pdf_, 0, {{filler(place, kClosing), untyped}}, kNever, ending + untyped);
    add_filler(edge_pdf_, kNever, {}, 0, kNever);
    add_filler(sound_pdf_, kUnsaidFrameCost, skipped, unsaid,
               unsaid + word * float(words() - place));
    add_filler(sound_pdf_, kOptionalFrameCost, {{filler(place, kOpening), kEntryCost}}, 0, ending);
  }

  const GapSettings& settings_;
  const int first_filler_, sound_pdf_, edge_pdf_, noise_pdf_;
  const float scale_;
  std::vector<int> places_;               // Of the nodes of pauses.
  std::vector<std::vector<int>> onward_;  // For each place, the nodes that may follow a gap.
  std::vector<int> optional_ends_;        // For each place, that after the optional words there.
  Graph graph_;
};

}  // namespace

std::vector<Gap> find_gaps(const Decoder& decoder, const Graph& graph, FeatureRows features,
                           const FillerScores& filler, const GapSettings& settings, Poll& poll) {
  const float scale = decoder.acoustic_scale;
  Scorer scorer(decoder.gmms, features, {filler.sound, filler.edge, filler.noise});
  const LooseGraph loose(decoder.weigh(graph), settings, decoder.gmms.pdfs(), scale);
  const Path path = best_path(loose.graph(), scorer, scale, scale * settings.beam, poll);
  std::vector<Gap> gaps;
  for (size_t i = 0; i < path.steps.size(); ++i) {
    const int node = loose.graph().arcs[path.steps[i].arc].target, frame = path.steps[i].frame;
    if (!loose.is_filler(node)) continue;
    if (gaps.empty() || gaps.back().end_frame != frame) {
      gaps.push_back({frame, 0, loose.place_before(node), 0});
    }
    const bool is_last = i + 1 == path.steps.size();
    gaps.back().end_frame = is_last ? features.frames : path.steps[i + 1].frame;
    gaps.back().end_word = is_last ? loose.words() : loose.place_of_filler(node);
  }
  if (path.steps.empty()) gaps.push_back({0, features.frames, 0, loose.words()});
  return gaps;
}

}  // namespace fastfeat
