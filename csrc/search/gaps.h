// A first look at a long recording, whose transcript may lack some of its speech or have more.
#pragma once

#include "search/decoder.h"

namespace fastfeat {

// Frames between two words, or at either end, in which no word of the transcript is said.
struct Gap {
  int first_frame, end_frame;
  int first_word, end_word;        // The words that the path passes over here.
  int first_foreign, end_foreign;  // The frames that are not silence, if there are any.
};

// The numbers are in units of log-likelihood.
struct GapSettings {
  std::vector<int> pauses;  // The phones that may stand between words.
  float foreign_misfit;     // By how much a frame of other speech fits worse than the best pdf.
  float gap_price;          // Of each departure from the transcript.
  float beam;
};

struct GapSurvey {
  std::vector<Gap> gaps;
  int word_frames = 0;
  double word_misfit = 0;  // By how much those frames fit worse than the best pdf, in all.
};

GapSurvey find_gaps(const Decoder& decoder, const Graph& graph, FeatureRows features,
                    const GapSettings& settings, Poll& poll);

}  // namespace fastfeat
