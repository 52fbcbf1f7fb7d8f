// Finds where in a transcript a few seconds of speech belong.
#pragma once

#include "search/decoder.h"

namespace fastfeat {

struct Probe {
  int first_word = 0, last_word = 0;  // The number of words begun by the first and the last frame.
  int pause_frames = 0;               // Of the longest pause that lies wholly inside.
  int pause_middle = 0, words_before_pause = 0;
};

// The path may start and end anywhere. Of passages that are alike, the one nearest to
// `expected_word` wins. Each of `pauses` is a phone that may stand between words.
Probe probe(const Decoder& decoder, const Graph& graph, FeatureRows features,
            const std::vector<int>& pauses, int expected_word, Poll& poll);

}  // namespace fastfeat
