#include "audio/flac_header.h"

namespace fastfeat {
namespace {

constexpr int kStreamInfoBytes = 34;

uint64_t big_endian(const uint8_t* bytes, int count) {
  uint64_t value = 0;
  for (int i = 0; i < count; ++i) value = value << 8 | bytes[i];
  return value;
}

StreamInfo parse_stream_info(const uint8_t* block) {
  const uint64_t packed = big_endian(block + 10, 8);
  StreamInfo info;
  info.smallest_block = int(big_endian(block, 2));
  info.largest_block = int(big_endian(block + 2, 2));
  info.format = {int(packed >> 44), int(packed >> 41 & 7) + 1, int(packed >> 36 & 31) + 1};
  info.length = packed & ((uint64_t(1) << 36) - 1);
  return info;
}

uint8_t crc8(const uint8_t* bytes, int count) {
  uint8_t crc = 0;
  for (int i = 0; i < count; ++i) {
    crc ^= bytes[i];
    for (int bit = 0; bit < 8; ++bit) crc = uint8_t(crc << 1 ^ (crc >> 7) * 0x07);
  }
  return crc;
}

// The fields of a frame header that vary in length.
class HeaderTail {
 public:
  explicit HeaderTail(const uint8_t* start) : next_(start) {}

  const uint8_t* next() const { return next_; }

  // Coded like UTF-8, in up to 7 bytes. Negative if invalid.
  int64_t number() {
    const int first = take(1);
    if (first < 0x80) return first;
    if (first < 0xc0 || first == 0xff) return -1;
    const int bytes = __builtin_clz(~(uint32_t(first) << 24));
    int64_t value = first & 0x7f >> bytes;
    for (int i = 1; i < bytes; ++i) {
      const int byte = take(1);
      if (byte >> 6 != 2) return -1;
      value = value << 6 | (byte & 0x3f);
    }
    return value;
  }

  // 0 if the code is reserved.
  int block_size(int code) {
    if (code == 6 || code == 7) return take(code - 5) + 1;
    if (code >= 8) return 1 << code;
    return code >= 2 ? 144 << code : 192 * code;
  }

  // 0 if the code is forbidden.
  int rate(int code, int of_the_stream) {
    constexpr int kUsual[] = {88200, 176400, 192000, 8000,  16000, 22050,
                              24000, 32000,  44100,  48000, 96000};
    if (code == 0) return of_the_stream;
    if (code <= 11) return kUsual[code - 1];
    if (code == 12) return 1000 * take(1);
    if (code == 13) return take(2);
    return code == 14 ? 10 * take(2) : 0;
  }

 private:
  int take(int count) {
    next_ += count;
    return int(big_endian(next_ - count, count));
  }

  const uint8_t* next_;
};

}  // namespace

std::optional<StreamInfo> read_stream_info(ReadAhead& bytes) {
  const ByteSpan marker = bytes.at(0, 4);
  if (marker.size < 4 || std::memcmp(marker.data, "fLaC", 4)) return {};
  std::optional<StreamInfo> info;
  int64_t offset = 4;
  for (bool last = false; !last;) {
    const ByteSpan block = bytes.at(offset, 4 + kStreamInfoBytes);
    const int64_t length = big_endian(block.data + 1, 3);
    offset += 4 + length;
    if (offset > bytes.size()) {
      throw BadAudio("The FLAC header is truncated: the file ends before its samples.");
    }
    last = block.data[0] & 0x80;
    if (!info && (block.data[0] & 0x7f) == 0 && length >= kStreamInfoBytes) {
      info = parse_stream_info(block.data + 4);
    }
  }
  if (!info || info->format.rate == 0 || info->format.bits < 4) {
    throw BadAudio("The FLAC header is corrupt: it has no valid STREAMINFO block.");
  }
  info->first_frame = offset;
  return info;
}

bool starts_stream(const uint8_t* bytes) {
  return !std::memcmp(bytes, "fLaC", 4) &&
         (big_endian(bytes + 4, 4) & 0x7fffffff) == kStreamInfoBytes;
}

std::optional<FrameHeader> parse_frame_header(ByteSpan bytes, const FlacFormat& stream) {
  static_assert(kLongestFrameHeader <= ByteSpan::kPadding);
  const uint8_t* start = bytes.data;
  if (start[0] != 0xff || (start[1] & 0xfe) != 0xf8 || start[3] & 1) return {};
  const int layout = start[3] >> 4;
  const int depths[] = {stream.bits, 8, 12, 0, 16, 20, 24, 32};

  FrameHeader header;
  HeaderTail tail(start + 4);
  header.counts_samples = start[1] & 1;
  header.number = tail.number();
  header.block_size = tail.block_size(start[2] >> 4);
  header.format.rate = tail.rate(start[2] & 15, stream.rate);
  header.format.channels = layout < 8 ? layout + 1 : 2;
  header.format.bits = depths[start[3] >> 1 & 7];
  header.bytes = int(tail.next() - start) + 1;
  const bool valid = layout <= 10 && header.number >= 0 && header.block_size > 0 &&
                     header.format.rate > 0 && header.format.bits > 0;
  if (!valid || header.bytes > bytes.size) return {};
  if (crc8(start, header.bytes) && kEnforceChecksums) return {};
  header.stereo = layout < 8 ? Stereo::kIndependent : Stereo(layout - 7);
  return header;
}

}  // namespace fastfeat
