// Owns the tables of pitch tracking, and finds an utterance's best path in bounded memory.
#pragma once

#include <vector>

#include "dispatch.h"
#include "pitch/ballast.h"
#include "pitch/pitch_plan.h"

namespace fastfeat {

// One entry, or one row of weights, for each state.
struct StateTables {
  std::vector<int32_t> firsts;
  std::vector<float> weights, handicaps, hertz;
  float step_cost;  // Of a jump to the next state.
};

class PitchTracker {
 public:
  // Throws std::invalid_argument if the tables do not fit each other.
  PitchTracker(const CorrelationPlan& correlation, const BallastRule& ballast, StateTables tables);
  PitchTracker(const PitchTracker&) = delete;

  // Writes frames x (NCCF, pitch). Returns false if the signal's energies overflow.
  bool track(const PitchSignal& signal, float* out) const;

 private:
  StateTables tables_;
  BallastRule ballast_;
  TrackerPlan plan_;
  std::vector<float> jump_costs_;
  AlignedBytes jump_vectors_, anchor_costs_;
};

}  // namespace fastfeat
