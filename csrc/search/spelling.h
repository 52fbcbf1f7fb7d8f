// Spells alignments as Kaldi's text: lines of transition-ids, and lines of CTM files.
#pragma once

#include <stdint.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fastfeat {

// Gathers the lines of many utterances. Times are from an utterance's start, to the millisecond.
class AlignmentLines {
 public:
  using Bounds = std::vector<double>;  // The frame at which each phone starts, then the end.
  using Spans = std::vector<std::pair<int, int>>;  // Each word's first phone, and that after it.

  // `frame_shift` is in milliseconds.
  AlignmentLines(double frame_shift, std::map<int, std::string> phone_names)
      : frame_shift_(frame_shift), phone_names_(std::move(phone_names)) {}

  void add_ids(std::string_view key, const int32_t* ids, size_t count);
  void add_phones(std::string_view key, const std::vector<int>& phones, const Bounds& bounds);
  // `labels` has one for each span, with spaces between.
  void add_words(std::string_view key, std::string_view labels, const Spans& spans,
                 const Bounds& bounds);

  const std::string& ids() const { return ids_; }
  const std::string& phones() const { return phones_; }
  const std::string& words() const { return words_; }

 private:
  void begin_ctm_line(std::string_view key, double start, double end, std::string& text) const;

  double frame_shift_;
  std::map<int, std::string> phone_names_;
  std::string ids_, phones_, words_;
};

}  // namespace fastfeat
