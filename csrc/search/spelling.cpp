#include "search/spelling.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <stdexcept>

namespace fastfeat {
namespace {

// As printf's "%.*f" gives it, in any locale and ten times as fast.
void append_number(double value, int decimals, std::string& text) {
  if (!(value >= 0 && value < 1e12)) throw std::invalid_argument("a time is out of range");
  const int scale = decimals >= 3 ? 1000 : decimals == 2 ? 100 : 10;
  const double scaled = value * scale;
  auto units = int64_t(scaled + 0.5);
  if (double(units) - scaled == 0.5) {  // What the product lost decides a seeming tie.
    const double lost = std::fma(value, scale, -scaled);
    units -= lost < 0 || (lost == 0 && units % 2);
  }
  char digits[32];
  char* end = std::to_chars(digits, digits + 20, units / scale).ptr;
  *end++ = '.';
  for (int unit = scale / 10; unit; unit /= 10) *end++ = char('0' + units / unit % 10);
  text.append(digits, end - digits);
}

}  // namespace

std::string id_line(std::string_view key, const int32_t* ids, size_t count) {
  constexpr size_t kLongest = 12;  // With a sign and a space.
  std::string line(key);
  line.resize(key.size() + 1 + count * kLongest, ' ');
  char* end = line.data() + key.size() + 1;
  for (size_t i = 0; i < count; ++i) end = std::to_chars(end, end + kLongest - 1, ids[i]).ptr + 1;
  line.resize(end - line.data());
  line.push_back('\n');
  return line;
}

void append_ctm_line(std::string_view prefix, const CtmEntry& entry, int decimals,
                     std::string& text) {
  text.append(prefix);
  append_number(entry.start, decimals, text);
  text.push_back(' ');
  append_number(entry.end - entry.start, decimals, text);
  text.append(" ").append(entry.label);
  std::replace(text.end() - entry.label.size(), text.end(), ' ', '_');  // It must stay one field.
  if (entry.confidence) {
    text.push_back(' ');
    append_number(*entry.confidence, 3, text);
  }
  text.push_back('\n');
}

}  // namespace fastfeat
