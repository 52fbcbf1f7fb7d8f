#include "pitch/tracker.h"

#include <algorithm>
#include <stdexcept>

#include "pitch/kernels.h"

namespace fastfeat {
namespace {

int round_up(int count, int unit) { return (count + unit - 1) / unit * unit; }

// The Viterbi search of one utterance. The costs of all its frames would take 600 MB an hour, so
// only two stretches of frames are held, and the costs that lead into each stretch.
//
// After each stretch, the path from its best state is traced back through the two. That nearly
// always settles the older one. Where it did not, as in a long silence, the path is broken at the
// end of a stretch, which is then computed again.
class PathSearch {
 public:
  PathSearch(const TrackerPlan& plan, const PitchSignal& signal, const float* ballasts,
             const float* hertz, float* out)
      : plan_(plan),
        signal_(signal),
        ballasts_(ballasts),
        hertz_(hertz),
        out_(out),
        stretches_((signal.frames + kStretch - 1) / kStretch),
        held_(round_up(int(std::min(signal.frames, 2 * kStretch)), ForwardJob::kFramesAtOnce)),
        costs_(sizeof(float) * held_ * plan.search.padded),
        nccf_(sizeof(float) * held_ * plan.correlation.lags),
        scratch_(kernels_.scratch_bytes(plan)),
        lead_ins_((stretches_ + 1) * plan.search.padded),
        path_(signal.frames, -1) {}

  bool run() {
    std::fill(lead_in(0) + plan_.states.count, lead_in(1), __builtin_inff());
    for (int64_t stretch = 0; stretch < stretches_; ++stretch) {
      if (!forward(stretch)) return false;
      const float* last = lead_in(stretch + 1);
      const int best = int(std::min_element(last, last + plan_.states.count) - last);
      trace_back(last_frame(stretch), best, std::max<int64_t>(stretch - 1, 0) * kStretch);
    }
    for (int64_t stretch = stretches_ - 2; stretch >= 0; --stretch) {
      const int64_t last = last_frame(stretch);
      const int state = predecessor(lead_in(stretch + 1), path_[last + 1]);
      if (state == path_[last]) continue;
      forward(stretch);
      trace_back(last, state, stretch * kStretch);
    }
    return true;
  }

 private:
  static constexpr int64_t kStretch = 128;

  int64_t last_frame(int64_t stretch) const {
    return std::min((stretch + 1) * kStretch, signal_.frames) - 1;
  }

  float* lead_in(int64_t stretch) { return lead_ins_.data() + stretch * plan_.search.padded; }

  float* costs(int64_t frame) const {
    return static_cast<float*>(costs_.get()) + frame % (2 * kStretch) * plan_.search.padded;
  }

  float* nccf(int64_t frame) const {
    return static_cast<float*>(nccf_.get()) + frame % (2 * kStretch) * plan_.correlation.lags;
  }

  int predecessor(const float* before, int state) const {
    return kernels_.best_predecessor(plan_.search, before, state);
  }

  bool forward(int64_t stretch) {
    const int64_t first = stretch * kStretch, last = last_frame(stretch);
    ForwardJob job;
    job.signal = signal_.samples;
    job.signal_size = signal_.size;
    job.first_frame = first;
    job.frames = int(last + 1 - first);
    job.ballasts = ballasts_ + first;
    job.before = lead_in(stretch);
    job.costs = costs(first);
    job.nccf = nccf(first);
    if (!kernels_.forward(plan_, job, scratch_.get())) return false;
    std::copy_n(costs(last), plan_.search.padded, lead_in(stretch + 1));
    return true;
  }

  // Ends at frame `first`, or on meeting the path that was traced before.
  void trace_back(int64_t frame, int state, int64_t first) {
    for (; path_[frame] != state; --frame) {
      choose(frame, state);
      if (frame == first) return;
      state = predecessor(costs(frame - 1), state);
    }
  }

  void choose(int64_t frame, int state) {
    const StatePlan& states = plan_.states;
    const float* near = nccf(frame) + states.firsts[state];
    const float* weights = states.weights + state * states.taps;
    float value = 0;
    for (int tap = 0; tap < states.taps; ++tap) value += near[tap] * weights[tap];
    path_[frame] = state;
    out_[2 * frame] = value;
    out_[2 * frame + 1] = hertz_[state];
  }

  const PitchKernels& kernels_ = pitch_kernels();
  const TrackerPlan& plan_;
  const PitchSignal& signal_;
  const float *ballasts_, *hertz_;
  float* out_;
  const int64_t stretches_;
  const int held_;
  AlignedBytes costs_, nccf_, scratch_;
  std::vector<float> lead_ins_;
  std::vector<int> path_;
};

StatePlan checked_states(const CorrelationPlan& correlation, const StateTables& tables) {
  const size_t count = tables.firsts.size(), taps = count ? tables.weights.size() / count : 0;
  const auto in_range = [&](int first) {
    return first >= 0 && first + int(taps) <= correlation.lags;
  };
  const bool fits = taps > 0 && tables.handicaps.size() == count && tables.hertz.size() == count &&
                    correlation.window > 0 && correlation.shift > 0 && correlation.first_lag >= 0 &&
                    std::all_of(tables.firsts.begin(), tables.firsts.end(), in_range);
  if (!fits) throw std::invalid_argument("the tables of the pitch tracker do not fit each other");
  return {int(count), int(taps), tables.firsts.data(), tables.weights.data(),
          tables.handicaps.data()};
}

SearchPlan search_layout(int states) {
  const int blocks = SearchPlan::kAnchors - 1;
  const int block = round_up((states + blocks - 1) / blocks, SearchPlan::kBlockUnit);
  return {block, round_up(states, block), nullptr, nullptr, nullptr};
}

}  // namespace

PitchTracker::PitchTracker(const CorrelationPlan& correlation, const BallastRule& ballast,
                           StateTables tables)
    : tables_(std::move(tables)),
      ballast_(ballast),
      plan_{correlation, checked_states(correlation, tables_),
            search_layout(int(tables_.firsts.size()))},
      jump_vectors_(sizeof(float) * 2 * plan_.search.padded * isa().lanes),
      anchor_costs_(sizeof(float) * plan_.search.padded * SearchPlan::kAnchors) {
  SearchPlan& search = plan_.search;
  for (int distance = -search.padded; distance <= search.padded; ++distance) {
    jump_costs_.push_back(float(distance * distance) * tables_.step_cost);
  }
  search.jump_costs = jump_costs_.data() + search.padded;

  float* next = static_cast<float*>(jump_vectors_.get());
  search.jump_vectors = next + search.padded * isa().lanes;
  for (int from = -search.padded; from < search.padded; ++from) {
    for (int lane = 0; lane < isa().lanes; ++lane) {
      *next++ = search.jump_costs[std::min(lane - from, search.padded)];
    }
  }

  next = static_cast<float*>(anchor_costs_.get());
  search.anchor_costs = next;
  constexpr int kHalf = SearchPlan::kAnchors / 2;
  for (const int first : {0, kHalf}) {
    for (int from = 0; from < search.padded; ++from) {
      for (int anchor = first; anchor < first + kHalf; ++anchor) {
        *next++ = search.jump_costs[std::min(anchor * search.block, plan_.states.count - 1) - from];
      }
    }
  }
}

bool PitchTracker::track(const PitchSignal& signal, float* out) const {
  const std::vector<float> ballasts = frame_ballasts(ballast_, plan_.correlation, signal);
  return PathSearch(plan_, signal, ballasts.data(), tables_.hertz.data(), out).run();
}

}  // namespace fastfeat
