#include "search/viterbi.h"

#include <cstring>

#include "search/visits.h"

// Which of two paths wins is close to random, so the loops over tokens compute their choices
// instead of branching on them.
namespace fastfeat {
namespace {

// However narrow the beam, this many tokens go on, as in Kaldi.
constexpr int kMinActive = 20;

// A cost and an arc in one integer that sorts by the cost.
class Offer {
 public:
  Offer() : Offer(kNever, 0) {}
  Offer(float cost, int arc) {
    int32_t bits;
    std::memcpy(&bits, &cost, sizeof bits);
    packed_ = int64_t(uint64_t(flip_if_negative(bits)) << 32 | uint32_t(arc));
  }

  void take_if_better(Offer other) { packed_ = std::min(packed_, other.packed_); }
  int arc() const { return int(packed_ & INT32_MAX); }

  float cost() const {
    const int32_t bits = flip_if_negative(int32_t(packed_ >> 32));
    float value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

 private:
  static int32_t flip_if_negative(int32_t bits) { return bits ^ (bits >> 31 & INT32_MAX); }

  int64_t packed_;
};

// `yes` if `condition`, else `no`.
int select(bool condition, int yes, int no) { return no ^ ((yes ^ no) & -int(condition)); }

class Search {
 public:
  Search(const Graph& graph, Scorer& scorer, float acoustic_scale, float beam)
      : graph_(graph),
        scorer_(scorer),
        scale_(acoustic_scale),
        beam_(beam),
        places_(graph.nodes.size() + 1),
        tokens_(graph.nodes.size() + 1),
        costs_(graph.nodes.size() + 1) {}

  void advance(int frame) {
    scorer_.move_to(frame);
    if (frame == 0) offer(0, graph_.num_entries, 0);
    for (int i = 0, survivors = count_; i < survivors; ++i) {
      const Graph::Node& node = graph_.nodes[tokens_[i].node];
      offer(node.first_arc, node.end_arc, place(tokens_[i].node).cost);
    }
    const float best = score();
    const bool is_last = frame + 1 == scorer_.frames();
    prune(frame, best, is_last ? kLargest : limit(best));
    if (visits_.is_due_for_collection()) collect_visits();
  }

  Path finish() {
    Path path{{}, kNever};
    int last = Visits::kNone;
    for (int i = 0; i < count_; ++i) {
      const Place& here = place(tokens_[i].node);
      const double cost = spent_ + here.cost + graph_.nodes[tokens_[i].node].final_cost;
      if (!(cost < path.cost)) continue;
      path.cost = cost;
      last = here.visit;
    }
    for (int at = last; at != Visits::kNone; at = visits_[at].previous) {
      path.steps.push_back({visits_[at].arc, visits_[at].frame});
    }
    std::reverse(path.steps.begin(), path.steps.end());
    return path;
  }

 private:
  static constexpr float kLargest = std::numeric_limits<float>::max();

  // What is known of a node.
  struct Place {
    Offer offer;          // The best way in, on this frame.
    float cost = kNever;  // On the frame before, above the best one's.
    int visit = Visits::kNone;
    bool has_token = false;
  };

  struct Token {
    int node;
    int arc;  // By which it arrived on this frame, or -1 if it stayed.
    int previous_visit;
  };

  // Node -1, from which the graph is entered, has a place too.
  Place& place(int node) { return places_[node + 1]; }

  void offer(int first_arc, int end_arc, float cost) {
    int count = count_;
    for (int i = first_arc; i < end_arc; ++i) {
      const Graph::Arc& arc = graph_.arcs[i];
      Place& target = place(arc.target);
      target.offer.take_if_better({cost + arc.cost, i});
      tokens_[count].node = arc.target;
      count += !target.has_token;
      target.has_token = true;
    }
    count_ = count;
  }

  // Each token stays or takes its best offer. Returns the lowest cost.
  float score() {
    float best = kLargest;
    for (int i = 0, count = count_; i < count; ++i) {
      Token& token = tokens_[i];
      const Graph::Node& node = graph_.nodes[token.node];
      const Place& here = place(token.node);
      const float looping = scale_ * scorer_.log_likelihood(node.loop_pdf);
      const float entering = node.entry_pdf == node.loop_pdf
                                 ? looping
                                 : scale_ * scorer_.log_likelihood(node.entry_pdf);
      const float stay = here.cost + node.loop_cost - looping;
      const float enter = here.offer.cost() - entering;
      const int arc = here.offer.arc();
      token.arc = select(enter < stay, arc, -1);
      token.previous_visit = place(graph_.arcs[arc].source).visit;
      costs_[i] = std::min(kNever, std::min(stay, enter));  // In this order, NaN gives kNever.
      best = std::min(best, costs_[i]);
    }
    return best;
  }

  // The highest cost that goes on: within the beam, or among the best kMinActive.
  float limit(float best) {
    if (count_ <= kMinActive) return kLargest;
    const float* costs = costs_.data();
    const auto count_up_to = [&](float cost) {
      int below = 0;
      for (int i = 0; i < count_; ++i) below += costs[i] <= cost;
      return below;
    };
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
    sorted_.assign(costs, costs + count_);
    std::nth_element(sorted_.begin(), sorted_.begin() + kMinActive, sorted_.end());
    width_ = std::min(sorted_[kMinActive], kLargest) - best;
    return std::min(sorted_[kMinActive], kLargest);
  }

  void prune(int frame, float best, float limit) {
    visits_.reserve(count_);
    int kept = 0;
    for (int i = 0, count = count_; i < count; ++i) {
      const Token token = tokens_[i];
      const bool survives = costs_[i] <= limit, arrived = token.arc >= 0;
      const int visit = visits_.add({token.previous_visit, frame, token.arc}, survives & arrived);
      const float choices[2] = {kNever, costs_[i] - best};
      Place& here = place(token.node);
      here = {Offer(), choices[survives], select(arrived, visit, here.visit), survives};
      tokens_[kept].node = token.node;
      kept += survives;
    }
    count_ = kept;
    spent_ += best;
  }

  void collect_visits() {
    std::vector<int*> roots;
    for (int i = 0; i < count_; ++i) roots.push_back(&place(tokens_[i].node).visit);
    visits_.collect(roots);
  }

  static constexpr int kMostSteps = 5, kSlack = 2;

  const Graph& graph_;
  Scorer& scorer_;
  const float scale_, beam_;
  std::vector<Place> places_;
  std::vector<Token> tokens_;
  std::vector<float> costs_, sorted_;
  int count_ = 0;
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
