// Spells alignments as text: lines of transition-ids, and lines of CTM files.
#pragma once

#include <stdint.h>

#include <optional>
#include <string>
#include <string_view>

namespace fastfeat {

// An entry of a Kaldi text archive.
std::string id_line(std::string_view key, const int32_t* ids, size_t count);

struct CtmEntry {
  std::string_view label;
  double start, end;  // In seconds.
  std::optional<double> confidence;
};

// `prefix` has the line's first two fields. Times get from 1 to 3 `decimals`.
void append_ctm_line(std::string_view prefix, const CtmEntry& entry, int decimals,
                     std::string& text);

}  // namespace fastfeat
