// Whole, 16-bit WAV and FLAC files, for native code that decodes many without returning to Python.
//
// A method that returns false has declined: the file is missing, damaged, unusual or of another
// format. Python's reader handles every such case, and words the message.
#pragma once

#include <memory>

#include "audio/flac_decoder.h"

namespace fastfeat {

// For one thread. Reuse it: it keeps its buffers.
class PlainAudio {
 public:
  // A negative size means up to the end of the file.
  bool open_file(const char* path, int64_t offset = 0, int64_t size = -1);
  // The memory must outlive its use.
  bool open_memory(const uint8_t* data, int64_t size);

  bool is_flac() const { return is_flac_; }
  int rate() const { return rate_; }
  int channels() const { return channels_; }
  // In samples a channel; positive, and plausible for the size of the file.
  int64_t length() const { return length_; }

  // Interleaved. The range must lie within length().
  bool read(int64_t start, int64_t count, int16_t* out);

 private:
  bool open(std::unique_ptr<ByteSource> source);
  bool open_wav(ByteSpan start);
  bool open_flac();
  bool read_flac(int64_t start, int64_t count, int16_t* out);

  std::unique_ptr<ByteSource> source_;  // Null once declined.
  FlacDecoder flac_;
  bool is_flac_ = false;
  int rate_ = 0, channels_ = 0;
  int64_t length_ = 0, wav_samples_offset_ = 0;
};

}  // namespace fastfeat
