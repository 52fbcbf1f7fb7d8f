#include "search/viterbi.h"

#include "search/grouped_graph.h"
#include "search/kernels.h"
#include "search/visits.h"

namespace fastfeat {
namespace {

// However narrow the beam, this many tokens go on, as in Kaldi.
constexpr int kMinActive = 20;

constexpr float kLargest = std::numeric_limits<float>::max();

// The scaled scores of the nodes that are reached in a block of frames. Each group has a vector for
// each frame, and if any node is entered by another pdf than its loop's, a second such set.
class NodeScores {
 public:
  NodeScores(const Graph& graph, Scorer& scorer, float scale)
      : nodes_(graph.nodes), scorer_(scorer), scale_(scale), part_(scorer.width() * lanes_) {
    const auto has_two = [](const Graph::Node& node) { return node.entry_pdf != node.loop_pdf; };
    entries_ = std::any_of(nodes_.begin(), nodes_.end(), has_two) ? part_ : 0;
  }

  void move_to(int frame, const Trellis& trellis) {
    scorer_.move_to(frame);
    if (scorer_.lane() == 0) {
      for (Group* group : in_table_) group->scored = 0;
      in_table_.clear();
    }
    for (int i = 0; i < trellis.count; ++i) {
      Group& group = trellis.groups[trellis.active[i]];
      if (group.reached & ~group.scored) fill(group, trellis.active[i] * lanes_ - 1);
    }
  }

  const float* looping() const { return table_.data() + scorer_.lane() * lanes_; }
  const float* entering() const { return looping() + entries_; }

 private:
  void fill(Group& group, int first_node) {
    if (!group.scored) {
      group.scores = in_table_.size() * (part_ + entries_);
      in_table_.push_back(&group);
      table_.resize(std::max<size_t>(table_.size(), group.scores + part_ + entries_));
    }
    for (uint32_t missing = group.reached & ~group.scored; missing; missing &= missing - 1) {
      const int lane = __builtin_ctz(missing);
      if (first_node + lane < 0) continue;  // The start emits nothing.
      const Graph::Node& node = nodes_[first_node + lane];
      fill_column(node.loop_pdf, &table_[group.scores + lane]);
      if (entries_) fill_column(node.entry_pdf, &table_[group.scores + entries_ + lane]);
    }
    group.scored |= group.reached;
  }

  void fill_column(int pdf, float* column) {
    const float* scores = scorer_.rest_of_block(pdf);
    const float scale = scale_;
    const int64_t stride = lanes_, end = scorer_.width();
    for (int64_t t = scorer_.lane(); t < end; ++t) column[t * stride] = scale * scores[t];
  }

  const std::vector<Graph::Node>& nodes_;
  Scorer& scorer_;
  const float scale_;
  const int lanes_ = isa().lanes, part_;
  int entries_;
  std::vector<float> table_;
  std::vector<Group*> in_table_;
};

class Search {
 public:
  Search(const Graph& graph, Scorer& scorer, float acoustic_scale, float beam)
      : graph_(graph),
        grouped_(graph, lanes_),
        scores_(graph, scorer, acoustic_scale),
        frames_(scorer.frames()),
        beam_(beam),
        groups_(grouped_.groups()),
        places_(groups_.size() * lanes_),
        floats_(2 * places_, kNever),
        ints_(3 * places_, Visits::kNone),
        lists_(2 * groups_.size()) {
    const NodeColumns nodes{
        grouped_.loop_costs().data(), &floats_[0], &ints_[0], &floats_[places_], &ints_[places_],
        &ints_[2 * places_]};
    trellis_ = {groups_.data(), grouped_.links(), nodes, &lists_[0], &lists_[groups_.size()], 1};
    nodes.costs[0] = 0;  // The one token is at the start.
    groups_[0].reached = 1;
    visits_.reserve(std::min<int64_t>(frames_, 512) * 2 * lanes_);
  }

  void advance(int frame) {
    kernels_.make_offers(trellis_);
    scores_.move_to(frame, trellis_);
    const float best = kernels_.take_offers(trellis_, scores_.looping(), scores_.entering());
    const float highest = frame + 1 == frames_ ? kLargest : limit(best);
    visits_.reserve(size_t(trellis_.count) * lanes_);
    visits_.grow_to(kernels_.prune_tokens(trellis_, best, highest, frame, visits_.columns()));
    spent_ += best;
    if (visits_.is_due_for_collection()) collect_visits();
  }

  Path finish() {
    Path path{{}, kNever};
    int last = Visits::kNone;
    for_each_token([&](int place) {
      const double cost = spent_ + trellis_.nodes.costs[place] + graph_.nodes[place - 1].final_cost;
      if (!(cost < path.cost)) return;
      path.cost = cost;
      last = trellis_.nodes.visits[place];
    });
    for (int at = last; at != Visits::kNone; at = visits_[at].previous) {
      path.steps.push_back({visits_[at].arc, visits_[at].frame});
    }
    std::reverse(path.steps.begin(), path.steps.end());
    return path;
  }

 private:
  template <class Action>
  void for_each_token(Action action) const {
    for (int i = 0; i < trellis_.count; ++i) {
      const int group = trellis_.active[i];
      for (uint32_t left = groups_[group].reached; left; left &= left - 1) {
        const int place = group * lanes_ + __builtin_ctz(left);
        if (place > 0) action(place);
      }
    }
  }

  // The highest cost that goes on: within the beam, or among the best kMinActive.
  float limit(float best) {
    const auto count_up_to = [&](float cost) {
      return kernels_.count_tokens(trellis_, std::min(cost, kLargest));
    };
    if (count_up_to(kLargest) <= kMinActive) return kLargest;
    // The limit moves little from frame to frame, so a few counts find one that keeps about
    // kMinActive; sorting would cost as much as the rest of the search.
    float low = beam_, high = kLargest;
    for (int step = 0; step < kMostSteps && width_ > low; ++step) {
      const int kept = count_up_to(best + width_);
      if (kept >= kMinActive && kept <= kMinActive + kSlack)
        return std::min(best + width_, kLargest);
      (kept < kMinActive ? low : high) = width_;
      width_ = high == kLargest ? width_ * 1.25f : std::max((low + high) / 2, high * 0.85f);
    }
    if (count_up_to(best + beam_) >= kMinActive) return std::min(best + (width_ = beam_), kLargest);
    sorted_.clear();
    for_each_token([&](int place) { sorted_.push_back(trellis_.nodes.costs[place]); });
    std::nth_element(sorted_.begin(), sorted_.begin() + kMinActive, sorted_.end());
    width_ = std::min(sorted_[kMinActive], kLargest) - best;
    return std::min(sorted_[kMinActive], kLargest);
  }

  void collect_visits() {
    std::vector<int*> roots;
    for_each_token([&](int place) { roots.push_back(&trellis_.nodes.visits[place]); });
    visits_.collect(roots);
  }

  static constexpr int kMostSteps = 5, kSlack = 2;

  const SearchKernels& kernels_ = search_kernels();
  const int lanes_ = isa().lanes;
  const Graph& graph_;
  const GroupedGraph grouped_;
  NodeScores scores_;
  const int64_t frames_;
  const float beam_;
  std::vector<Group> groups_;
  const size_t places_;
  std::vector<float> floats_, sorted_;
  std::vector<int32_t> ints_;
  std::vector<int> lists_;
  Trellis trellis_;  // Points into the vectors above.
  float width_ = 0;
  double spent_ = 0;  // The sum of each frame's best cost.
  Visits visits_;
};

}  // namespace

Path best_path(const Graph& graph, Scorer& scorer, float acoustic_scale, float beam, Poll& poll) {
  constexpr int kFramesBetweenPolls = 32;
  Search search(graph, scorer, acoustic_scale, beam);
  for (int frame = 0; frame < scorer.frames(); ++frame) {
    if (frame % kFramesBetweenPolls == 0) poll();
    search.advance(frame);
  }
  return search.finish();
}

}  // namespace fastfeat
