// Opus through libopus, and Vorbis and AAC through FFmpeg's libavcodec.
//
// Neither is linked: the build downloads nothing and must work on a machine without them or their
// headers. Python finds them at run time (io/audio/libraries.py), and hands over their functions.
#pragma once

#include <functional>
#include <utility>

#include "audio/track.h"

namespace fastfeat {

// Gives a function's address, or null.
using FindSymbol = std::function<void*(const char*)>;

// False if the library lacks a function or has an unknown version. Once one is taken, it stays.
bool use_libopus(const FindSymbol& find);
bool use_libavcodec(const FindSymbol& find);

// Decodes Opus packets, each with its duration, where libopus cannot be called directly. The
// header that it is given names the rate. Returns what Codec::decode would append.
using OpusStandIn =
    std::function<std::vector<float>(const Bytes& head, const std::vector<std::pair<Bytes, int>>&)>;

// Gives each of the packets that will be decoded next to a function.
using ListPackets = std::function<void(const std::function<void(ByteSpan)>&)>;

class Codec {
 public:
  virtual ~Codec() = default;
  // In the track's samples. Ask for each packet in turn, once.
  virtual int duration(const Packet& packet) = 0;
  // Forgets all packets so far.
  virtual void restart(const ListPackets& coming) = 0;
  // Appends interleaved samples on the int16 scale. False if the packet is damaged.
  virtual bool decode(ByteSpan packet, std::vector<float>& out) = 0;
};

// Null if the library is missing or the track is not for it. Only Opus can change the rate, to 8,
// 12, 16, 24 or 48 kHz, and mix stereo down.
std::unique_ptr<Codec> open_codec(const Track& track, int rate, int channels,
                                  const OpusStandIn& stand_in);

}  // namespace fastfeat
