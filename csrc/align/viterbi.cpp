#include "align/viterbi.h"

namespace fastfeat {
namespace {

// However narrow the beam, this many tokens go on. Kaldi keeps 20, but of a determinised graph,
// where one token stands for all the contexts that begin alike.
constexpr size_t kMinActive = 24;
constexpr size_t kMaxVisits = 30'000'000;

// The start of a visit to a node. Only these are remembered, not each frame.
struct Visit {
  int previous;  // The visit before, or -1.
  int frame, node;
  int id;  // The transition that ended the visit before.
};

struct Token {
  double cost;
  int node;
  int visit;
  int arrived_by;  // While the visit is not yet recorded: its id, with `visit` the one before.
};

constexpr int kRecorded = -1;

class Search {
 public:
  Search(const Graph& graph, Scorer& scorer, float acoustic_scale)
      : graph_(graph), scorer_(scorer), scale_(acoustic_scale), slots_(graph.nodes.size(), -1) {}

  void start() {
    scorer_.move_to(0);
    for (const Graph::Arc& arc : graph_.entries) follow(arc, 0, -1);
  }

  void advance(int frame, float beam) {
    const double limit = end_frame(beam);
    if (visits_.size() > next_collection_) collect_visits();
    scorer_.move_to(frame);
    for (Token& token : current_) {
      if (token.cost > limit) continue;
      record(token, frame - 1);
      const Graph::Node& node = graph_.nodes[token.node];
      if (node.loop_id) {
        const double cost = token.cost + node.loop_cost + acoustic_cost(node.loop_pdf);
        offer({cost, token.node, token.visit, kRecorded});
      }
      for (int i = node.first_arc; i < node.end_arc; ++i) {
        follow(graph_.arcs[i], token.cost, token.visit);
      }
    }
  }

  std::optional<Path> finish(int frames) {
    Token* best = nullptr;
    Path path{{}, kNever};
    int id = 0;
    for (Token& token : next_) {
      const Graph::Node& node = graph_.nodes[token.node];
      for (int i = node.first_arc; i < node.end_arc; ++i) {
        const Graph::Arc& arc = graph_.arcs[i];
        if (arc.target != Graph::kEnd || !(token.cost + arc.cost < path.cost)) continue;
        best = &token;
        id = arc.id;
        path.cost = token.cost + arc.cost;
      }
    }
    if (!best) return std::nullopt;
    record(*best, frames - 1);
    path.ids.resize(frames);
    for (int at = best->visit, end = frames; at >= 0; at = visits_[at].previous) {
      const Visit& visit = visits_[at];
      std::fill(&path.ids[visit.frame], path.ids.data() + end, graph_.nodes[visit.node].loop_id);
      path.ids[visit.frame] = id;
      id = visit.id;
      end = visit.frame;
    }
    return path;
  }

 private:
  float acoustic_cost(int pdf) { return -scale_ * scorer_.log_likelihood(pdf); }

  void follow(const Graph::Arc& arc, double cost, int visit) {
    if (arc.target == Graph::kEnd) return;
    cost += arc.cost + acoustic_cost(graph_.nodes[arc.target].entry_pdf);
    offer({cost, arc.target, visit, arc.id});
  }

  void offer(const Token& token) {
    if (!(token.cost < kNever)) return;  // Also keeps NaN out of the comparisons.
    int& slot = slots_[token.node];
    if (slot < 0) {
      slot = int(next_.size());
      next_.push_back(token);
    } else if (token.cost < next_[slot].cost) {
      next_[slot] = token;
    }
  }

  void record(Token& token, int frame) {
    if (token.arrived_by == kRecorded) return;
    visits_.push_back({token.visit, frame, token.node, token.arrived_by});
    token.visit = int(visits_.size()) - 1;
    token.arrived_by = kRecorded;
  }

  // Makes the new tokens the current ones, and returns the highest cost that goes on.
  double end_frame(float beam) {
    current_.swap(next_);
    next_.clear();
    double best = kNever;
    for (const Token& token : current_) {
      slots_[token.node] = -1;
      best = std::min(best, token.cost);
    }
    if (current_.size() <= kMinActive) return kNever;
    outside_.clear();
    for (const Token& token : current_) {
      if (token.cost > best + beam) outside_.push_back(token.cost);
    }
    const size_t inside = current_.size() - outside_.size();
    if (inside >= kMinActive) return best + beam;
    const auto last = outside_.begin() + (kMinActive - inside - 1);
    std::nth_element(outside_.begin(), last, outside_.end());
    return *last;
  }

  // Drops the visits that no token leads back to, so that memory follows the live paths.
  void collect_visits() {
    constexpr int kDead = -1, kLive = 0;
    std::vector<int> moved(visits_.size(), kDead);
    for (const Token& token : current_) {
      for (int at = token.visit; at >= 0 && moved[at] == kDead; at = visits_[at].previous) {
        moved[at] = kLive;
      }
    }
    int kept = 0;
    for (size_t at = 0; at < visits_.size(); ++at) {
      if (moved[at] == kDead) continue;
      Visit visit = visits_[at];
      if (visit.previous >= 0) visit.previous = moved[visit.previous];
      visits_[moved[at] = kept++] = visit;
    }
    for (Token& token : current_) {
      if (token.visit >= 0) token.visit = moved[token.visit];
    }
    visits_.resize(kept);
    next_collection_ = std::max(next_collection_, 2 * visits_.size());
    if (next_collection_ > kMaxVisits) {
      throw std::invalid_argument("The search outgrew its memory. Use a narrower beam.");
    }
  }

  const Graph& graph_;
  Scorer& scorer_;
  float scale_;
  std::vector<int> slots_;  // For each node, the place of its token in next_.
  std::vector<Token> current_, next_;
  std::vector<double> outside_;
  std::vector<Visit> visits_;
  size_t next_collection_ = 1 << 16;
};

}  // namespace

std::optional<Path> best_path(const Graph& graph, Scorer& scorer, float acoustic_scale,
                              float beam) {
  const int frames = int(scorer.frames());
  if (frames == 0) return std::nullopt;
  Search search(graph, scorer, acoustic_scale);
  search.start();
  for (int frame = 1; frame < frames; ++frame) search.advance(frame, beam);
  return search.finish(frames);
}

}  // namespace fastfeat
