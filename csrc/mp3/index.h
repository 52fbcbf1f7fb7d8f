// Finds the frames of an MPEG audio file. Its headers may be missing, or describe only the first of
// several joined files, so only a walk over the frames gives its length and shows cuts and damage.
#pragma once

#include <optional>
#include <vector>

#include "audio/byte_source.h"
#include "mp3/header.h"

namespace fastfeat::mp3 {

struct Frame {
  int64_t offset;
  int size;  // 0 for a frame that damage destroyed, whose time passes in silence.
};

// What one run of an encoder wrote. Lengths and positions are in samples a channel.
struct Part {
  std::vector<Frame> frames;
  int64_t delay;     // What comes out of its frames before the recording starts.
  int64_t position;  // In the track.
  int64_t length;
};

// Parts that follow one another with the same rate and channels.
struct Track {
  Sound sound;
  std::vector<Part> parts;
  int64_t length;
  int64_t promised;  // More than the length if an encoder's header counts more frames.
};

struct Index {
  std::vector<Track> tracks;
  bool is_cut = false;                // Whether the file ends inside a frame.
  std::optional<int64_t> damaged_at;  // The first byte at which junk interrupts the frames.
};

// Whether nothing but tags comes before the first frame. Attaches `bytes`.
bool starts_with_frames(ByteSource& source, ReadAhead& bytes);
// Whether frames start anywhere in the first 64 kB.
bool has_frames(ByteSource& source);

// Throws BadAudio if there are no frames, or too many damaged places. Attaches `bytes`.
Index find_frames(ByteSource& source, ReadAhead& bytes);

// The track without its parts, by the encoder's header, if the file has the size that it states and
// ends in whole frames. Only the file's ends are read.
std::optional<Track> stated_track(ByteSource& source);

}  // namespace fastfeat::mp3
