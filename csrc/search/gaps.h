// A search for a transcript that may lack some of the speech, or have more.
#pragma once

#include <utility>

#include "search/decoder.h"

namespace fastfeat {

// Frames between two words, or at either end, in which no word of the transcript is said.
struct Gap {
  int first_frame, end_frame;
  int first_word, end_word;  // The words that the path passes over here.
};

// The numbers are in units of log-likelihood.
struct GapSettings {
  std::vector<int> pauses;                    // The phones that may stand between words.
  std::vector<int> noises;                    // Those of unknown words and noises.
  std::vector<std::pair<int, int>> optional;  // Runs of words that cost nothing to pass over.
  float untyped_cost;  // Of each stretch of speech that the transcript lacks.
  float unsaid_cost,
      word_cost;  // Of each run of words that is passed over, and of each word in it.
  std::vector<float> place_costs;  // More for a gap before each word, and after the last.
  float beam;
};

// A log-likelihood for each frame.
struct FillerScores {
  const float* sound;  // Inside a gap.
  const float* edge;   // As its first or last frame.
  const float* noise;  // In an unknown word.
};

std::vector<Gap> find_gaps(const Decoder& decoder, const Graph& graph, FeatureRows features,
                           const FillerScores& filler, const GapSettings& settings, Poll& poll);

}  // namespace fastfeat
