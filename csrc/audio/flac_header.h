// FLAC's metadata and frame headers: RFC 9639, sections 8 and 9.1.
#pragma once

#include <optional>

#include "audio/byte_source.h"
#include "audio/flac_frame.h"

namespace fastfeat {

struct StreamInfo {
  FlacFormat format{};
  int smallest_block = 0, largest_block = 0;
  int64_t length = 0;       // In samples a channel; 0 if the encoder did not know it.
  int64_t first_frame = 0;  // Its offset.
};

constexpr int kLongestFrameHeader = 16;

// Empty unless the bytes start with "fLaC". Throws BadAudio if what follows is wrong.
std::optional<StreamInfo> read_stream_info(ReadAhead& bytes);

// Whether a stream's marker and the head of its STREAMINFO are in these 8 bytes.
bool starts_stream(const uint8_t* bytes);

// Empty unless a whole header with a right checksum starts here. `stream` gives what it leaves out.
std::optional<FrameHeader> parse_frame_header(ByteSpan bytes, const FlacFormat& stream);

}  // namespace fastfeat
