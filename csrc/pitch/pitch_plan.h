// What the pitch kernels are told. fastfeat/features/pitch_plan.py builds the tables.
//
// The method is that of Ghahremani et al., "A pitch extraction algorithm tuned for automatic speech
// recognition" (2014): the normalised cross-correlation (NCCF) of each frame is interpolated at
// lags in geometric progression, the states, and a Viterbi search picks one state a frame.
#pragma once

#include <stdint.h>

#include "features/plan.h"

namespace fastfeat {

// In samples of the downsampled signal.
struct CorrelationPlan {
  int window, shift, offset;  // Frame f starts at offset + f * shift.
  int first_lag, lags;
  float preemphasis;

  // A frame is the window and what the longest lag adds to it.
  constexpr int span() const { return window + first_lag + lags - 1; }
};

struct StatePlan {
  int count, taps;
  const int32_t* firsts;   // For each state, the first of the `taps` lags that it interpolates.
  const float* weights;    // count x taps
  const float* handicaps;  // The share of its NCCF that a state loses, which favours short lags.
};

// The layout of the search does not depend on the vector width, and so neither does its result.
struct SearchPlan {
  static constexpr int kAnchors = 16, kGroup = 4, kBlockUnit = 32;
  int block;                // States from one anchor to the next: a multiple of kBlockUnit.
  int padded;               // The number of states, rounded up to whole blocks.
  const float* jump_costs;  // For distances from -padded to padded; it points at distance 0.
  // The same for aligned loads: vector d has the jumps from state d to the states of a vector.
  const float* jump_vectors;
  // For each half of the anchors, padded x (kAnchors / 2): the jumps from a state to each of them.
  const float* anchor_costs;
};

struct TrackerPlan {
  CorrelationPlan correlation;
  StatePlan states;
  SearchPlan search;
};

// Consecutive frames of one signal, for the forward pass of the search.
struct ForwardJob {
  const float* signal;
  int64_t signal_size, first_frame;
  int frames;
  const float* ballasts;  // For each of these frames.
  const float* before;    // The cost of each state at the frame before the first.
  // Both outputs need room for `frames` rounded up to kFramesAtOnce.
  float* costs;  // frames x padded: the best path's cost to each state, the lowest being 0.
  float* nccf;   // frames x lags, without ballast.

  static constexpr int kFramesAtOnce = 16;
};

// From (NCCF, pitch) to the features that a model takes. A column of -1 is left out.
struct ProcessingPlan {
  int pov_column, normalised_column, delta_column, raw_column, dim;
  float pov_scale, pov_offset, pitch_scale, delta_scale;
  int left_context, right_context, delta_window, delay;
  Dither noise;  // For one sample a frame; no salts means none.
};

// The parts of processing that concern one frame alone. Each array has room for kFramesAtOnce more.
struct FrameTerms {
  float *log_pitch, *pov_feature, *voicing, *noise;
};

}  // namespace fastfeat
