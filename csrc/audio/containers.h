// Finds the packets in Ogg (RFC 3533), Matroska or WebM (RFC 9559), and MP4 (ISO/IEC 14496-12).
//
// The first two are read whole, at about a two-hundredth of the cost of decoding them. Their time
// stamps are too rough to seek by: only the count of all packets before it gives a sample's place.
#pragma once

#include "audio/track.h"

namespace fastfeat {

// Each reads up to the first joined file, and may throw BadAudio. The codec is kOther for what is
// left to a library: other codecs, Ogg with several streams, Matroska that is damaged inside, and
// all MP4 but plain AAC-LC in mono or stereo.
Track read_ogg(ByteSource& source);
Track read_matroska(ByteSource& source);
Track read_mp4(ByteSource& source);

// Of a page with zeros in its place.
uint32_t ogg_checksum(const uint8_t* page, int64_t size);

// Valid until `bytes` or `joined` is next used.
ByteSpan packet_bytes(const Packet& packet, ReadAhead& bytes, Bytes& joined);

}  // namespace fastfeat
