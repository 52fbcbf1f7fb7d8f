// Cuts a dictionary's entries into graphones: letters, each with the phones that it stands for.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <vector>

namespace fastfeat {

// Sequences laid end to end. Sequence i is values[starts[i]] up to values[starts[i + 1]].
struct Sequences {
  std::vector<int32_t> values;
  std::vector<int32_t> starts{0};

  size_t size() const { return starts.size() - 1; }
  const int32_t* begin(size_t i) const { return values.data() + starts[i]; }
  const int32_t* end(size_t i) const { return values.data() + starts[i + 1]; }
  int length(size_t i) const { return starts[i + 1] - starts[i]; }
  void close() { starts.push_back(int32_t(values.size())); }
};

// The graphone that stands before and after each word. It has no phones, and a letter of its own.
constexpr int32_t kWordEdge = 0;

struct Graphones {
  std::vector<int32_t> letters;  // Of each graphone, in rising order.
  Sequences phones;              // Of each graphone; none for a silent letter.
  Sequences words;               // Each entry's graphones, between two kWordEdge.
};

// Letters are numbers above 0. Which phones belong to which letter is found by expectation
// maximisation. Entries that fit in no way, such as abbreviations, are left out.
Graphones find_graphones(const Sequences& spellings, const Sequences& pronunciations);

}  // namespace fastfeat
