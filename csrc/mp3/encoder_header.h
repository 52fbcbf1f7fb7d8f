// A first frame that holds facts about the file in place of audio: Xing's, which LAME extends, or
// Fraunhofer's VBRI.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>

#include "mp3/header.h"

namespace fastfeat::mp3 {

struct EncoderHeader {
  int64_t frames = 0, bytes = 0;  // 0 where it does not say. Only `bytes` counts this frame.
  // Decoded samples before and after the recording.
  int64_t delay = 0, padding = 0;
};

inline std::optional<EncoderHeader> read_encoder_header(const Sound& sound, const uint8_t* frame,
                                                        int size) {
  const auto says = [&](int offset, const char* mark) {
    return offset + 4 <= size && !std::memcmp(frame + offset, mark, 4);
  };
  const auto number = [&](int offset, int count) {
    int64_t value = 0;
    for (int i = 0; i < count && offset + count <= size; ++i)
      value = value << 8 | frame[offset + i];
    return value;
  };
  if (sound.layer != 3) return {};
  constexpr int kVbri = 36;
  if (says(kVbri, "VBRI") && number(kVbri + 4, 2) == 1) {
    return EncoderHeader{number(kVbri + 14, 4), number(kVbri + 10, 4)};
  }
  int offset = kHeaderBytes + sound.side_info_bytes();
  if (!says(offset, "Xing") && !says(offset, "Info")) return {};

  constexpr int kHasFrames = 1, kHasBytes = 2, kHasSeekTable = 4, kHasQuality = 8;
  const int64_t flags = number(offset + 4, 4);
  offset += 8;
  EncoderHeader header;
  if (flags & kHasFrames) header.frames = number(offset, 4), offset += 4;
  if (flags & kHasBytes) header.bytes = number(offset, 4), offset += 4;
  offset += (flags & kHasSeekTable ? 100 : 0) + (flags & kHasQuality ? 4 : 0);
  if (says(offset, "LAME") || says(offset, "Lavf") || says(offset, "Lavc")) {
    constexpr int kGaplessField = 21, kDecoderDelay = 529;
    const int64_t both = number(offset + kGaplessField, 3);
    header.delay = (both >> 12) + kDecoderDelay;
    header.padding = std::max<int64_t>((both & 0xfff) - kDecoderDelay, 0);
  }
  return header;
}

}  // namespace fastfeat::mp3
