// A back-off n-gram model of graphones, with modified Kneser-Ney smoothing.
#pragma once

#include <stdint.h>

#include <vector>

#include "g2p/graphones.h"

namespace fastfeat {

// A node of a trie that is stored level by level. The first is the empty n-gram, and the second is
// kWordEdge alone. The last only ends the children of the one before.
struct Ngram {
  int32_t graphone;     // The last one.
  int32_t first_child;  // Children are in the order of their graphones.
  int32_t shorter;      // The n-gram without its first graphone.
  float probability;    // Of the last graphone after the others.
  float back_off;       // The factor for a graphone that is no child.
};

constexpr int32_t kEmptyNgram = 0, kStartOfWord = 1;

std::vector<Ngram> estimate_ngrams(const Sequences& words);

}  // namespace fastfeat
