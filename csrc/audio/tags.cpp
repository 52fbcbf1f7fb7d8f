#include "audio/tags.h"

#include <string>
#include <string_view>

namespace fastfeat {
namespace {

constexpr int kId3Header = 10, kOldId3 = 128, kApeHeader = 32;
constexpr int kHasFooter = 0x10, kIsApeHeader = 0x20, kHasApeHeader = 0x80;
constexpr int kMostTags = 100;

bool starts_with(ByteSpan span, std::string_view mark) {
  return span.size >= int64_t(mark.size()) && !std::memcmp(span.data, mark.data(), mark.size());
}

bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }

bool is_ape_header(ByteSpan span) {
  return span.size >= kApeHeader && starts_with(span, "APETAGEX");
}

// That of its items and its footer.
int64_t ape_size(const uint8_t* header) {
  return header[12] | header[13] << 8 | header[14] << 16 | int64_t(header[15]) << 24;
}

// Of the tag that starts here, or 0.
int64_t tag_size(ByteSpan start) {
  const uint8_t* bytes = start.data;
  if (start.size >= kId3Header && starts_with(start, "ID3") &&
      *std::max_element(bytes + 6, bytes + 10) < 0x80) {
    const int64_t size = bytes[6] << 21 | bytes[7] << 14 | bytes[8] << 7 | bytes[9];
    return size + kId3Header * (bytes[5] & kHasFooter ? 2 : 1);
  }
  if (is_ape_header(start)) return kApeHeader + (bytes[23] & kIsApeHeader ? ape_size(bytes) : 0);
  return starts_with(start, "TAG") ? kOldId3 : 0;
}

// Of the tag that ends with these bytes, or 0.
int64_t last_tag_size(ByteSpan ending) {
  const auto last = [&](int64_t count) {
    count = std::min(count, ending.size);
    return ByteSpan{ending.data + ending.size - count, count};
  };
  if (const ByteSpan footer = last(kApeHeader); is_ape_header(footer)) {
    return ape_size(footer.data) + (footer.data[23] & kHasApeHeader ? kApeHeader : 0);
  }
  constexpr int kDigits = 6, kLyricsMark = 9;
  const ByteSpan footer = last(kDigits + kLyricsMark);
  if (starts_with(last(kLyricsMark), "LYRICS200") &&
      std::all_of(footer.data, footer.data + kDigits, is_digit)) {
    return std::stoi(std::string(footer.data, footer.data + kDigits)) + footer.size;
  }
  // Samples may spell TAG by chance, but not with a year in its place too.
  const auto fits_year = [](uint8_t byte) { return is_digit(byte) || byte == ' ' || !byte; };
  const bool is_old_id3 = ending.size == kOldId3 && starts_with(ending, "TAG") &&
                          std::all_of(ending.data + 93, ending.data + 97, fits_year);
  return is_old_id3 ? kOldId3 : 0;
}

}  // namespace

int64_t after_tags(ByteSource& source, int64_t offset, int64_t end) {
  for (int count = 0; count < kMostTags && offset < end; ++count) {
    uint8_t start[kApeHeader];
    const int64_t held = std::min<int64_t>(kApeHeader, end - offset);
    source.read(offset, held, start);
    const int64_t size = tag_size({start, held});
    if (size == 0 || size > end - offset) break;
    offset += size;
  }
  return offset;
}

int64_t before_last_tags(ByteSource& source) {
  int64_t end = source.size();
  for (int count = 0; count < kMostTags && end > 0; ++count) {
    uint8_t ending[kOldId3];
    const int64_t held = std::min<int64_t>(kOldId3, end);
    source.read(end - held, held, ending);
    const int64_t size = last_tag_size({ending, held});
    if (size == 0 || size > end) break;
    end -= size;
  }
  return end;
}

}  // namespace fastfeat
