// Finds a spelling's likeliest graphones under an n-gram model.
#pragma once

#include <stdint.h>

#include <utility>
#include <vector>

#include "g2p/ngrams.h"

namespace fastfeat {

// Graphones [first, end) are those of one letter.
using GraphoneRange = std::pair<int32_t, int32_t>;

struct GraphonePath {
  std::vector<int32_t> graphones;
  double probability;  // Up to a factor that all paths of a spelling share.
};

// Whether `guess_graphones` stays inside these n-grams, and ends. They may come from a file.
bool is_well_formed(const Ngram* ngrams, size_t size);

// The best path comes first.
std::vector<GraphonePath> guess_graphones(const Ngram* ngrams, std::vector<GraphoneRange> letters);

}  // namespace fastfeat
