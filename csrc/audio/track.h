// A container's sound track as a table of packets, and the packets' places on its clock.
#pragma once

#include <string>
#include <vector>

#include "audio/byte_source.h"

namespace fastfeat {

using Bytes = std::vector<uint8_t>;

enum class CodecKind { kOther, kOpus, kVorbis, kFlac, kAac };
constexpr int kAacFrame = 1024;  // Samples in a packet.

struct Packet {
  int64_t offset;
  int32_t size;
  uint16_t first_piece;  // In bytes, if an Ogg page ends inside it. Otherwise 0.
  uint8_t head[2];       // Its first bytes, which tell its duration.
};

// Later stamps are passed over, so that sums of them cannot overflow.
constexpr int64_t kLatestTime = int64_t(1) << 56;

// What the container's clock shows at a packet's start, or in Ogg at its end.
struct Stamp {
  int64_t packet, time;
};

// Times are in samples: at 48 kHz for Opus, and otherwise at `rate`.
struct Track {
  CodecKind codec = CodecKind::kOther;
  int rate = 0, channels = 0;  // For Opus, the rate of the original, or 0.
  Bytes setup;                 // The codec's headers, as Matroska stores them.
  std::vector<Packet> packets;
  std::vector<Stamp> stamps;
  bool is_ogg = false;
  int64_t lead = 0;     // By how much it starts after the picture.
  int64_t delay = 0;    // So many of its first samples are not to be heard.
  int64_t padding = 0;  // At its end. Ogg shows this in its last stamp instead.
  int64_t end = 0;      // In bytes. Another file may be joined on there.
  bool is_cut = false;
  int64_t lost_page = 0;  // Where the first is missing, in bytes.

  int clock_rate() const { return codec == CodecKind::kOpus ? 48000 : rate; }
  // For Opus and Vorbis, fills in `rate`, `channels` and `delay` from `setup`, or throws BadAudio.
  void read_setup();
  void add_packet(int64_t offset, int64_t size, const uint8_t* head);
};

// Silence that stands in for lost packets.
struct Gap {
  int64_t start = 0, size = 0;
};

struct Timeline {
  std::vector<int64_t> starts;  // Of the packets, each after the end of the one before.
  int64_t first = 0, last = 0;  // What is heard, without the codec's delay and padding.
  Gap longest_gap;
};

// Throws BadAudio if gaps would take absurdly much silence.
void check_silence(double silent_seconds, double sound_seconds);

// Packets follow each other unless the clock shows that some are missing.
Timeline lay_out(const Track& track, const std::vector<int32_t>& durations);

inline uint64_t read_little_endian(const uint8_t* bytes, int count) {
  uint64_t value = 0;
  while (count--) value = value << 8 | bytes[count];
  return value;
}

}  // namespace fastfeat
