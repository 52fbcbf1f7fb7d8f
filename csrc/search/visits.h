// What a search remembers of its paths: the start of each visit to a node, not each frame.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "search/trellis.h"

namespace fastfeat {

class Visits {
 public:
  static constexpr int kNone = -1;
  struct Visit {
    int previous, frame, arc;
  };

  Visit operator[](int index) const { return {previous_[index], frames_[index], arcs_[index]}; }

  // Makes room for this many calls of `add`.
  void reserve(size_t more) {
    if (size_ + more <= arcs_.size()) return;
    for (auto* column : {&previous_, &frames_, &arcs_}) column->resize(2 * size_ + more + 1024);
  }

  // For a kernel to add visits itself, within the room reserved, and then to say how far it came.
  VisitColumns columns() { return {previous_.data(), frames_.data(), arcs_.data(), int(size_)}; }
  void grow_to(int size) { size_ = size; }

  // Returns its index. It stays only if `keep`, which spares the caller a branch.
  int add(const Visit& visit, bool keep) {
    const int index = int(size_);
    previous_[index] = visit.previous;
    frames_[index] = visit.frame;
    arcs_[index] = visit.arc;
    size_ += keep;
    return index;
  }

  bool is_due_for_collection() const { return size_ > next_collection_; }

  // Drops the visits that none of `roots` leads back to, and renumbers the rest.
  void collect(const std::vector<int*>& roots) {
    constexpr int kDead = -1, kLive = 0;
    constexpr size_t kMostLive = 15'000'000;
    std::vector<int> moved(size_, kDead);
    for (const int* root : roots) {
      for (int at = *root; at != kNone && moved[at] == kDead; at = previous_[at]) {
        moved[at] = kLive;
      }
    }
    size_ = 0;
    for (size_t at = 0; at < moved.size(); ++at) {
      if (moved[at] == kDead) continue;
      Visit visit = (*this)[int(at)];
      if (visit.previous != kNone) visit.previous = moved[visit.previous];
      moved[at] = add(visit, true);
    }
    for (int* root : roots) *root = moved[*root];
    next_collection_ = std::max(next_collection_, 2 * size_);
    if (size_ > kMostLive) {
      throw std::invalid_argument("The search outgrew its memory. Use a narrower beam.");
    }
  }

 private:
  std::vector<int32_t> previous_, frames_, arcs_;
  size_t size_ = 0, next_collection_ = 1 << 16;
};

}  // namespace fastfeat
