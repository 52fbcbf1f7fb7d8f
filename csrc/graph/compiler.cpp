#include "graph/compiler.h"

namespace fastfeat {
namespace {

constexpr size_t kMostContextsKept = 100'000;

Graph expand(const Acceptor& phones, Contexts& contexts) {
  const Acceptor labelled = contexts.relabel(phones);
  return expand_hmms(labelled, contexts.hmms());
}

}  // namespace

Graph GraphCompiler::compile(const Lexicon& lexicon, const std::vector<int32_t>& words,
                             bool careful) {
  const Acceptor phones = lexicon.pronounce(words);
  Graph graph;
  if (const std::unique_lock lock(using_contexts_, std::try_to_lock); lock) {
    if (contexts_.size() > kMostContextsKept) contexts_ = Contexts(set_);
    graph = expand(phones, contexts_);
  } else {  // Working them out again is quicker than waiting for another thread.
    Contexts own(set_);
    graph = expand(phones, own);
  }
  if (careful) append_trap(graph);
  return graph;
}

}  // namespace fastfeat
