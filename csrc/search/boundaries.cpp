#include "search/boundaries.h"

#include <cmath>

namespace fastfeat {
namespace {

// These keep every path possible, however badly a frame fits.
constexpr float kWidestScore = 30;
constexpr double kLeastChance = 1e-140;

constexpr int kFramesBetweenPolls = 1024;

// A stay of the best path in one state.
struct State {
  int pdf, start;
  bool opens_phone;
  float stay_odds;
};

// The states that a frame may be in, and where their cells lie in the tables.
struct Band {
  int first, end;
  size_t offset;

  int width() const { return end - first; }
  bool has(int state) const { return state >= first && state < end; }
  size_t cell(int state) const { return offset + (state - first); }
};

// The distribution of a state's first frame, gathered from the last frame backwards.
struct Onset {
  double later = 0;  // The chance that it comes after the frame in hand.
  double sum = 0, squares = 0;
  float median = 0;

  // `chance` is that of starting at `frame` or after it. Moments are about `origin`.
  void add(int frame, double chance, int origin) {
    const double here = chance - later, offset = frame - origin;
    if (later < 0.5 && chance >= 0.5) median = float(frame + 0.5 - (0.5 - later) / here);
    sum += here * offset;
    squares += here * offset * offset;
    later = chance;
  }
  float deviation() const { return float(std::sqrt(std::max(squares - sum * sum, 0.0))); }
};

void normalise(double* values, int count) {
  double total = 0;
  for (int i = 0; i < count; ++i) total += values[i];
  const double factor = 1 / total;
  for (int i = 0; i < count; ++i) values[i] = std::max(values[i] * factor, kLeastChance);
}

class Lattice {
 public:
  Lattice(const IdTables& tables, const int32_t* ids, int frames, const float* onset_odds,
          int reach)
      : frames_(frames), onset_odds_(onset_odds) {
    bool opens_phone = true;
    for (int frame = 0; frame < frames; ++frame) {
      if (tables.is_loop.at(ids[frame]) && frame > 0) continue;
      states_.push_back(
          {tables.pdfs[ids[frame]], frame, opens_phone, tables.stay_odds.at(ids[frame])});
      opens_phone = tables.ends_phone[ids[frame]];
    }
    count_ = int(states_.size());
    states_.push_back({-1, frames, true, 0});
    Band band{0, 0, 0};
    for (int frame = 0; frame < frames; ++frame) {
      band.offset += band.width();
      band.first = std::max(band.first, count_ - (frames - frame));
      while (states_[band.first + 1].start + reach <= frame) ++band.first;
      band.end += band.end < count_ && states_[band.end].start - reach <= frame;
      bands_.push_back(band);
    }
    const size_t cells = band.cell(band.end);
    scores_.resize(cells);
    emissions_.resize(cells);
    forward_.resize(cells);
  }

  void run_forward(Scorer& scorer, float acoustic_scale, Poll& poll) {
    for (int frame = 0, own = 0; frame < frames_; ++frame) {
      if (frame % kFramesBetweenPolls == 0) poll();
      scorer.move_to(frame);
      own += frame == states_[own + 1].start;
      const float reference = scorer.log_likelihood(states_[own].pdf);
      const Band band = bands_[frame], before = frame ? bands_[frame - 1] : Band{0, 0, 0};
      for (int state = band.first; state < band.end; ++state) {
        const size_t cell = band.cell(state);
        scores_[cell] = scorer.log_likelihood(states_[state].pdf);
        const float lead = acoustic_scale * (scores_[cell] - reference);
        emissions_[cell] = std::exp(std::min(kWidestScore, std::max(-kWidestScore, lead)));
        double arriving = before.has(state)
                              ? forward_[before.cell(state)] * states_[state].stay_odds
                              : frame == 0;
        if (before.has(state - 1))
          arriving += forward_[before.cell(state - 1)] * odds(state, frame);
        forward_[cell] = arriving * emissions_[cell];
      }
      normalise(&forward_[band.offset], band.width());
    }
  }

  // A state starts at a frame or later if the frame before is in an earlier state.
  std::vector<Onset> run_backward() const {
    std::vector<Onset> onsets(count_ + 1);
    onsets[count_].median = float(frames_);
    std::vector<double> backward(count_), chances(count_);
    backward[count_ - 1] = 1;
    for (int frame = frames_ - 1; frame > 0; --frame) {
      const Band band = bands_[frame], before = bands_[frame - 1];
      const auto onward = [&](int state) {
        return band.has(state) ? backward[state] * emissions_[band.cell(state)] : 0;
      };
      for (int state = before.first; state < before.end; ++state) {
        backward[state] =
            onward(state) * states_[state].stay_odds + onward(state + 1) * odds(state + 1, frame);
        chances[state] = forward_[before.cell(state)] * backward[state];
      }
      normalise(&backward[before.first], before.width());
      normalise(&chances[before.first], before.width());
      double earlier = 0;
      for (int state = before.first + 1; state < band.end; ++state) {
        earlier += chances[state - 1];
        onsets[state].add(frame, earlier, states_[state].start);
      }
    }
    return onsets;
  }

  PhoneBoundaries describe(const std::vector<Onset>& onsets) const {
    PhoneBoundaries found;
    for (int state = 0; state <= count_; ++state) {
      if (!states_[state].opens_phone) continue;
      found.medians.push_back(onsets[state].median);
      found.deviations.push_back(onsets[state].deviation());
    }
    for (int frame = 0, state = 0; frame < frames_; ++frame) {
      while (onsets[state + 1].median < float(frame) + 0.5f) ++state;
      const Band band = bands_[frame];
      found.log_likelihoods.push_back(
          scores_[band.cell(std::clamp(state, band.first, band.end - 1))]);
    }
    return found;
  }

 private:
  float odds(int state, int frame) const {
    return states_[state].opens_phone ? onset_odds_[frame] : 1;
  }

  const int frames_;
  const float* onset_odds_;
  int count_;
  std::vector<State> states_;  // One more than `count_`: the last stands for the end.
  std::vector<Band> bands_;
  std::vector<float> scores_, emissions_;
  std::vector<double> forward_;
};

}  // namespace

PhoneBoundaries place_boundaries(const Decoder& decoder, const int32_t* ids, FeatureRows features,
                                 const float* onset_odds, BoundarySettings settings, Poll& poll) {
  Lattice lattice(decoder.ids, ids, features.frames, onset_odds, settings.reach);
  Scorer scorer(decoder.gmms, features);
  lattice.run_forward(scorer, settings.acoustic_scale, poll);
  return lattice.describe(lattice.run_backward());
}

}  // namespace fastfeat
