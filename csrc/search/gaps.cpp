#include "search/gaps.h"

// Beside each pause of the graph stands a filler, which fits any sound fairly well. The fillers
// form a chain, along which a path passes over words.
namespace fastfeat {
namespace {

// In units of log-likelihood. Leaving costs the most, so that few fillers start words of their own.
constexpr float kFillerEntry = 20, kWordPassed = 0.7f;
constexpr int kLongestStride = 8;  // In words a frame.

constexpr int kInAWord = -1;

class LooseGraph {
 public:
  LooseGraph(const Graph& strict, const GapSettings& settings, int filler_pdf, float scale)
      : first_filler_(int(strict.nodes.size())),
        scale_(scale),
        places_(strict.nodes.size(), kInAWord) {
    const std::vector<int>& pauses = settings.pauses;
    for (const Graph::Phone& phone : strict.phones) {
      if (size_t(phone.words_begun) >= pauses_at_.size()) pauses_at_.resize(phone.words_begun + 1);
      if (!std::count(pauses.begin(), pauses.end(), phone.phone)) continue;
      pauses_at_[phone.words_begun].push_back(phone.first_node);
      std::fill(&places_[phone.first_node], places_.data() + phone.end_node, phone.words_begun);
    }
    graph_.num_entries = strict.num_entries;
    graph_.arcs.assign(strict.arcs.begin(), strict.arcs.begin() + strict.num_entries);
    for (int node = 0; node < first_filler_; ++node) copy_node(strict, node);
    for (int place = 0; place <= words(); ++place) add_filler(place, filler_pdf, settings);
  }

  const Graph& graph() const { return graph_; }
  bool is_filler(int node) const { return node >= first_filler_; }
  int words() const { return int(pauses_at_.size()) - 1; }

  // The number of words before a pause or a filler.
  int place(int node) const { return is_filler(node) ? node - first_filler_ : places_[node]; }

 private:
  void add_node(Graph::Node node, int first_arc) {
    node.first_arc = first_arc;
    node.end_arc = int(graph_.arcs.size());
    graph_.nodes.push_back(node);
  }

  void copy_node(const Graph& strict, int source) {
    const Graph::Node& node = strict.nodes[source];
    const int first_arc = int(graph_.arcs.size()), here = places_[source];
    bool ends_a_pause = node.final_cost != kNever;
    for (int arc = node.first_arc; arc < node.end_arc; ++arc) {
      graph_.arcs.push_back(strict.arcs[arc]);
      ends_a_pause |= places_[strict.arcs[arc].target] != here;
    }
    if (here != kInAWord && ends_a_pause) {
      graph_.arcs.push_back({source, first_filler_ + here, 0, scale_ * kFillerEntry});
    }
    add_node(node, first_arc);
  }

  void add_filler(int place, int pdf, const GapSettings& settings) {
    const int source = first_filler_ + place, first_arc = int(graph_.arcs.size());
    const float frame_cost = scale_ * settings.foreign_misfit;
    const float exit_cost = scale_ * (settings.gap_price - kFillerEntry),
                word_cost = scale_ * kWordPassed;
    for (int pause : pauses_at_[place])
      graph_.arcs.push_back({source, pause, 0, frame_cost + exit_cost});
    for (int stride : {1, kLongestStride}) {
      if (place + stride > words()) break;
      graph_.arcs.push_back({source, source + stride, 0, frame_cost + word_cost * float(stride)});
    }
    add_node({pdf, pdf, 0, frame_cost, 0, 0, 0, exit_cost + word_cost * float(words() - place)},
             first_arc);
  }

  const int first_filler_;
  const float scale_;
  std::vector<int> places_;
  std::vector<std::vector<int>> pauses_at_;
  Graph graph_;
};

// Frames that a path spends in one node.
struct Stay {
  int node, first_frame, end_frame;
};

void add_to_gaps(const LooseGraph& loose, Stay stay, bool is_last, std::vector<Gap>& gaps) {
  const int place = loose.place(stay.node);
  if (gaps.empty() || gaps.back().end_frame != stay.first_frame) {
    gaps.push_back({stay.first_frame, 0, place, 0, 0, 0});
  }
  Gap& gap = gaps.back();
  gap.end_frame = stay.end_frame;
  gap.end_word = is_last ? loose.words() : place;
  if (loose.is_filler(stay.node)) {
    if (gap.end_foreign == 0) gap.first_foreign = stay.first_frame;
    gap.end_foreign = stay.end_frame;
  }
}

}  // namespace

GapSurvey find_gaps(const Decoder& decoder, const Graph& graph, FeatureRows features,
                    const GapSettings& settings, Poll& poll) {
  const float scale = decoder.acoustic_scale;
  Scorer scorer(decoder.gmms, features);
  const LooseGraph loose(decoder.weigh(graph), settings, scorer.any_pdf(), scale);
  const Path path = best_path(loose.graph(), scorer, scale, scale * settings.beam, poll);
  GapSurvey survey;
  for (size_t i = 0; i < path.steps.size(); ++i) {
    const bool is_last = i + 1 == path.steps.size();
    const Stay stay{loose.graph().arcs[path.steps[i].arc].target, path.steps[i].frame,
                    is_last ? features.frames : path.steps[i + 1].frame};
    const bool in_a_word = loose.place(stay.node) == kInAWord;
    if (!in_a_word) add_to_gaps(loose, stay, is_last, survey.gaps);
    poll();
    for (int frame = stay.first_frame; frame < stay.end_frame; ++frame) {
      scorer.move_to(frame);
      if (!in_a_word) continue;
      const int pdf = loose.graph().nodes[stay.node].entry_pdf;
      survey.word_misfit += scorer.log_likelihood(scorer.any_pdf()) - scorer.log_likelihood(pdf);
      ++survey.word_frames;
    }
  }
  return survey;
}

}  // namespace fastfeat
