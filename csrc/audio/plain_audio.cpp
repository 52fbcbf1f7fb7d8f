#include "audio/plain_audio.h"

#include "audio/file_source.h"

namespace fastfeat {
namespace {

constexpr int64_t kHeaderBytes = 4096;
// Programs that write to a pipe give sizes from here up in place of the true one.
constexpr int64_t kPlaceholderSize = 0x7fff0000;
// Only digital silence compresses further, and a header that lies is likelier.
constexpr int64_t kMostSamplesInAByte = 64;

uint32_t little_endian(const uint8_t* bytes, int count) {
  uint32_t value = 0;
  while (count--) value = value << 8 | bytes[count];
  return value;
}

bool is_named(const uint8_t* bytes, const char* name) { return !std::memcmp(bytes, name, 4); }

bool is_16_bit_pcm(const uint8_t* layout, int64_t size) {
  constexpr uint32_t kPcm = 1, kExtensible = 0xfffe;
  if (size < 16) return false;
  uint32_t tag = little_endian(layout, 2);
  if (tag == kExtensible && size >= 28) tag = little_endian(layout + 24, 4);
  return tag == kPcm && little_endian(layout + 14, 2) == 16 &&
         little_endian(layout + 12, 2) == 2 * little_endian(layout + 2, 2);
}

}  // namespace

bool PlainAudio::open_file(const char* path, int64_t offset, int64_t size) {
  return open(FileSource::open(path, offset, size));
}

bool PlainAudio::open_memory(const uint8_t* data, int64_t size) {
  return open(std::make_unique<MemorySource>(data, size));
}

bool PlainAudio::open(std::unique_ptr<ByteSource> source) {
  source_ = std::move(source);
  if (!source_) return false;
  uint8_t start[kHeaderBytes];
  const int64_t size = std::min(kHeaderBytes, source_->size());
  try {
    if (size >= 12) {
      source_->read(0, size, start);
      is_flac_ = is_named(start, "fLaC");
      if (is_flac_ ? open_flac() : open_wav({start, size})) return true;
    }
  } catch (const BadAudio&) {
  }
  source_.reset();
  return false;
}

// Takes only a file that ends with its samples, so that no size in it can be stale.
bool PlainAudio::open_wav(ByteSpan start) {
  if (!is_named(start.data, "RIFF") || !is_named(start.data + 8, "WAVE")) return false;
  channels_ = 0;
  for (int64_t offset = 12; offset + 8 <= start.size;) {
    const uint8_t* chunk = start.data + offset;
    const int64_t size = little_endian(chunk + 4, 4);
    offset += 8 + size;
    if (is_named(chunk, "data")) {
      if (!channels_ || rate_ <= 0 || size >= kPlaceholderSize) return false;
      wav_samples_offset_ = offset - size;
      length_ = size / (2 * channels_);
      return offset == source_->size() && length_ > 0;
    }
    if (offset > start.size || size % 2 || is_named(chunk, "ds64")) return false;
    if (is_named(chunk, "fmt ")) {
      if (!is_16_bit_pcm(chunk + 8, size)) return false;
      channels_ = int(little_endian(chunk + 10, 2));
      rate_ = int(little_endian(chunk + 12, 4));
    }
  }
  return false;
}

bool PlainAudio::open_flac() {
  if (!flac_.open(*source_)) return false;
  const StreamInfo& info = flac_.info();
  rate_ = info.format.rate;
  channels_ = info.format.channels;
  length_ = info.length;
  return info.format.bits == 16 && length_ > 0 &&
         length_ * channels_ <= kMostSamplesInAByte * source_->size();
}

bool PlainAudio::read(int64_t start, int64_t count, int16_t* out) {
  if (!source_ || start < 0 || count < 0 || count > length_ - start) return false;
  try {
    if (!is_flac_) {
      const int64_t frame_bytes = 2 * channels_;
      source_->read(wav_samples_offset_ + start * frame_bytes, count * frame_bytes,
                    reinterpret_cast<uint8_t*>(out));
      return true;
    }
    if (read_flac(start, count, out)) return true;
  } catch (const BadAudio&) {
  }
  source_.reset();
  return false;
}

bool PlainAudio::read_flac(int64_t start, int64_t count, int16_t* out) {
  // Reading it all shows whether the header is right. For a part, the last frame has to.
  if (count < length_ && !flac_.verified_length()) return false;
  flac_.seek(start);
  if (flac_.read(count, out) < count) return false;
  return start + count < length_ || flac_.read<int16_t>(1, nullptr) == 0;
}

}  // namespace fastfeat
