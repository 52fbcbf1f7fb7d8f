// Decodes a FLAC stream (RFC 9639) of up to 24 bits. Every frame's checksums and number are
// checked.
#pragma once

#include <optional>
#include <string>

#include "audio/flac_batch.h"
#include "audio/flac_header.h"

namespace fastfeat {

// Lengths and positions are in samples a channel. Every method may throw BadAudio; after that, the
// decoder needs `open` or `seek(0)`.
class FlacDecoder {
 public:
  // False if this is not FLAC, or has over 24 bits. A stream that has lost its metadata is taken
  // from the first frame near its start. The source must outlive its use.
  bool open(ByteSource& source);

  const StreamInfo& info() const { return info_; }
  int64_t position() const { return position_; }

  // The length, if the last frame's number shows it and STREAMINFO does not disagree.
  std::optional<int64_t> verified_length();

  // Quick if the length is verified. Otherwise it decodes all that comes before.
  void seek(int64_t position);

  // Interleaved, on the int16 scale; int16_t is exact up to 16 bits. Fewer only at the end.
  template <class Sample>
  int64_t read(int64_t count, Sample* out) {
    int64_t done = 0;
    while (done < count && (!batch_.is_used_up() || decode_batch(count - done))) {
      done += batch_.take(count - done, out ? out + done * info_.format.channels : nullptr);
    }
    position_ += done;
    return done;
  }

 private:
  struct Cursor {
    int64_t offset, sample;  // Of the next frame.
    std::optional<FrameHeader> previous;
  };

  struct FoundFrame {
    FrameHeader header;
    int64_t offset, end;
  };

  void restart(int64_t offset, int64_t sample);
  bool decode_batch(int64_t wanted);
  ParsedFrame parse(int64_t offset, const FrameHeader& header, FrameBatch& batch);
  void check_sequence(const FrameHeader& header) const;
  void check_ending();
  [[noreturn]] void fail(const std::string& what) const;

  std::optional<FoundFrame> frame_at(int64_t offset);
  std::optional<FoundFrame> find_frame(int64_t from, int64_t to);
  std::optional<FoundFrame> find_last_frame();
  int64_t first_sample(const FrameHeader& header) const;
  void restart_before(int64_t position);

  ReadAhead bytes_;
  StreamInfo info_;
  FrameBatch batch_;
  FrameBatch trial_;  // For frames that are only checked.
  Cursor cursor_{};
  int64_t position_ = 0;
  int64_t largest_frame_ = 0;  // In bytes, so far.
  bool ends_examined_ = false;
  std::optional<FoundFrame> first_, last_;
};

}  // namespace fastfeat
