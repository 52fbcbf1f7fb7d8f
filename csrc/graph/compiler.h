// From a transcript to the graph that is searched.
#pragma once

#include "graph/graph.h"
#include "graph/lexicon.h"

namespace fastfeat {

// Throws std::invalid_argument, with a message for users, if there is no such graph.
inline Graph compile_graph(const HmmSet& set, const Lexicon& lexicon,
                           const std::vector<int32_t>& words, bool careful) {
  const Acceptor phones = lexicon.pronounce(words);
  if (phones.states.empty()) {
    throw std::invalid_argument("The lexicon has no pronunciation for these words.");
  }
  std::vector<Hmm> hmms;
  const Acceptor labelled = set.add_context(phones, hmms);
  Graph graph = expand_hmms(labelled, hmms);
  if (careful) append_trap(graph);
  return graph;
}

}  // namespace fastfeat
