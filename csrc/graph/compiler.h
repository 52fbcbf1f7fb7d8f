// From a transcript to the graph that is searched.
#pragma once

#include <mutex>

#include "graph/graph.h"
#include "graph/lexicon.h"

namespace fastfeat {

// Threads can share it.
class GraphCompiler {
 public:
  explicit GraphCompiler(HmmSet set) : set_(std::move(set)) {}

  // Throws std::invalid_argument, with a message for users, if there is no such graph.
  Graph compile(const Lexicon& lexicon, const std::vector<int32_t>& words, bool careful);

 private:
  const HmmSet set_;
  std::mutex using_contexts_;
  Contexts contexts_{set_};
};

}  // namespace fastfeat
