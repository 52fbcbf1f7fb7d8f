// Whole, flawless audio files, for native code that decodes many without returning to Python.
//
// A method that returns false has declined: the file is missing, damaged, unusual or of another
// format. Python's reader handles every such case, and words the message.
#pragma once

#include <memory>

#include "audio/flac_decoder.h"
#include "audio/packet_decoder.h"
#include "mp3/decoder.h"

namespace fastfeat {

// For one thread. Reuse it: it keeps its buffers.
class PlainAudio {
 public:
  // WAV and FLAC are taken only with 16 bits, and Opus, Vorbis and AAC once Python has loaded their
  // library, which it does for the first such file that is left to it.
  enum class Format { kWav, kFlac, kMp3, kPackets };

  // It takes the formats up to `last`.
  explicit PlainAudio(Format last = Format::kFlac) : last_format_(last) {}

  // A negative size means up to the end of the file.
  bool open_file(const char* path, int64_t offset = 0, int64_t size = -1);
  // The memory must outlive its use.
  bool open_memory(const uint8_t* data, int64_t size);

  // A hint, before the first read, as for PacketDecoder.
  void prefer(int rate, bool mono);

  Format format() const { return format_; }
  bool is_lossy() const { return format_ != Format::kWav && format_ != Format::kFlac; }
  int rate() const { return rate_; }
  int channels() const { return channels_; }
  // In samples a channel; positive, and plausible for the size of the file.
  int64_t length() const { return length_; }

  // Interleaved, as floats if the format is lossy. The range must lie within length().
  bool read(int64_t start, int64_t count, int16_t* out);
  bool read(int64_t start, int64_t count, float* out);
  // The same in [-1, 1], for any format.
  bool read_normalised(int64_t start, int64_t count, float* out);

 private:
  bool open(std::unique_ptr<ByteSource> source);
  bool open_format(ByteSpan start);
  bool open_wav(ByteSpan start);
  bool open_flac();
  bool open_mp3();
  bool open_packets();
  template <class Read>
  bool try_reading(int64_t start, int64_t count, Read read);
  bool read_flac(int64_t start, int64_t count, int16_t* out);

  const Format last_format_;
  std::unique_ptr<ByteSource> source_;  // Null once declined.
  FlacDecoder flac_;
  ReadAhead mp3_bytes_;
  mp3::Track mp3_track_;
  mp3::Decoder mp3_;
  PacketDecoder packets_;
  Format format_ = Format::kWav;
  int rate_ = 0, channels_ = 0;
  int64_t length_ = 0, wav_samples_offset_ = 0;
};

}  // namespace fastfeat
