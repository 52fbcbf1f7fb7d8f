// From words to phones, through L.fst.
#pragma once

#include <stdint.h>

#include "graph/acceptor.h"

namespace fastfeat {

struct Lexicon {
  struct Arc {
    int32_t phone, word;
    float cost;
    int32_t next;
  };
  int start;
  std::vector<float> final_costs;
  std::vector<int64_t> first_arcs;  // One more than there are states.
  std::vector<Arc> arcs;            // Each state's are sorted by word.

  // The phone sequences of a transcript, with no empty labels and one path for each sequence.
  // Throws if there are none. The time taken does not depend on the size of the lexicon.
  Acceptor pronounce(const std::vector<int32_t>& words) const;
};

}  // namespace fastfeat
