#include "search/spelling.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>

namespace fastfeat {
namespace {

// As printf's "%.3f " gives it, in any locale and ten times as fast.
void append_seconds(double seconds, std::string& text) {
  if (!(seconds >= 0 && seconds < 1e12)) throw std::invalid_argument("a time is out of range");
  const double scaled = seconds * 1000;
  auto thousandths = int64_t(scaled + 0.5);
  if (double(thousandths) - scaled == 0.5) {  // What the product lost decides a seeming tie.
    const double lost = std::fma(seconds, 1000, -scaled);
    thousandths -= lost < 0 || (lost == 0 && thousandths % 2);
  }
  char digits[32];
  char* end = std::to_chars(digits, digits + 20, thousandths / 1000).ptr;
  *end++ = '.';
  for (const int unit : {100, 10, 1}) *end++ = char('0' + thousandths / unit % 10);
  *end++ = ' ';
  text.append(digits, end - digits);
}

}  // namespace

void AlignmentLines::add_ids(std::string_view key, const int32_t* ids, size_t count) {
  constexpr size_t kLongest = 12;  // With a sign and a space.
  ids_.append(key).push_back(' ');
  const size_t start = ids_.size();
  ids_.resize(start + count * kLongest);
  char* end = ids_.data() + start;
  for (size_t i = 0; i < count; ++i) {
    end = std::to_chars(end, end + kLongest - 1, ids[i]).ptr;
    *end++ = ' ';
  }
  ids_.resize(end - ids_.data());
  ids_.push_back('\n');
}

void AlignmentLines::add_phones(std::string_view key, const std::vector<int>& phones,
                                const Bounds& bounds) {
  for (size_t i = 0; i < phones.size(); ++i) {
    begin_ctm_line(key, bounds.at(i), bounds.at(i + 1), phones_);
    phones_.append(phone_names_.at(phones[i])).push_back('\n');
  }
}

void AlignmentLines::add_words(std::string_view key, std::string_view labels, const Spans& spans,
                               const Bounds& bounds) {
  for (const auto& [first, end] : spans) {
    const std::string_view label = labels.substr(0, labels.find(' '));
    labels.remove_prefix(std::min(label.size() + 1, labels.size()));
    if (first >= end) continue;
    begin_ctm_line(key, bounds.at(first), bounds.at(end), words_);
    words_.append(label).append(" \n");  // As Kaldi's lines end.
  }
}

void AlignmentLines::begin_ctm_line(std::string_view key, double start, double end,
                                    std::string& text) const {
  text.append(key).append(" 1 ");
  append_seconds(start * frame_shift_ / 1000, text);
  append_seconds((end - start) * frame_shift_ / 1000, text);
}

}  // namespace fastfeat
