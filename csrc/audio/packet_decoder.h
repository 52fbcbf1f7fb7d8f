// Decodes Opus and Vorbis from Ogg and WebM, and AAC from MP4, on the container's clock.
//
// After a seek, neither Opus's speech mode nor the noise in AAC ever reaches the bits that decoding
// from the start gives. So the decoder starts afresh at fixed places, after a run-up, whether it
// reads the whole or a stretch. Then a stretch equals the same stretch of the whole.
#pragma once

#include "audio/codecs.h"
#include "audio/containers.h"

namespace fastfeat {

// Lengths and positions are in samples a channel. Every method may throw BadAudio; after that, the
// decoder needs `open`.
class PacketDecoder {
 public:
  // False if this is no Ogg, Matroska or MP4, or if its codec or the library for it is missing. The
  // source must outlive its use.
  bool open(ByteSource& source);
  bool open(ByteSource& source, std::shared_ptr<const Track> track, OpusStandIn stand_in = {});

  // A hint, before the first read: Opus decodes to the nearest of its rates that is not lower, and
  // mixes stereo down as mix_down.h does. A rate of 0 is the file's own.
  void prefer(int rate, bool mono);

  int rate() const { return rate_; }
  int channels() const { return channels_; }
  int64_t length() const { return at_own_rate(timeline_.last) - at_own_rate(timeline_.first); }
  const Track& track() const { return *track_; }
  Gap longest_gap() const { return timeline_.longest_gap; }  // On the track's clock.
  // Whether there is nothing to tell the user: no cut, loss or joined file.
  bool is_flawless() const;

  void seek(int64_t position);
  // Interleaved, on the int16 scale. Fewer only at the end.
  int64_t read(int64_t count, float* out);

 private:
  int64_t at_own_rate(int64_t time) const {
    return rate_ == track_->clock_rate() ? time : time / (track_->clock_rate() / rate_);
  }
  int64_t start_of(size_t packet) const { return at_own_rate(timeline_.starts[packet]); }
  int64_t block_of(size_t packet) const;
  size_t block_start(size_t packet) const;
  size_t block_end(size_t packet) const;

  void decode_next();
  void restart(Codec& codec, size_t packet);
  void decode(Codec& codec, size_t packet, std::vector<float>& out);
  bool has_opposed_channels(size_t first, size_t last);
  void decode_and_mix(size_t first, size_t last);

  std::shared_ptr<const Track> track_;
  OpusStandIn stand_in_;
  Timeline timeline_;
  ReadAhead bytes_;
  Bytes joined_;
  std::unique_ptr<Codec> codec_, stereo_codec_;  // The second only where stereo is mixed down.
  int rate_ = 0, channels_ = 0;
  int64_t position_ = 0;  // From the timeline's start, as is `held_start_`.
  size_t next_ = 0;       // The packet to decode.
  std::vector<float> held_, stereo_;
  int64_t held_start_ = 0;
};

}  // namespace fastfeat
