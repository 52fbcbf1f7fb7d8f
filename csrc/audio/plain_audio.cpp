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
      if (open_format({start, size})) return true;
    }
  } catch (const BadAudio&) {
  }
  source_.reset();
  return false;
}

bool PlainAudio::open_format(ByteSpan start) {
  if (is_named(start.data, "RIFF")) return open_wav(start);
  if (is_named(start.data, "fLaC")) return open_flac();
  return (last_format_ >= Format::kPackets && open_packets()) ||
         (last_format_ >= Format::kMp3 && open_mp3());
}

// Takes only a file that ends with its samples, so that no size in it can be stale.
bool PlainAudio::open_wav(ByteSpan start) {
  if (!is_named(start.data + 8, "WAVE")) return false;
  format_ = Format::kWav;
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
  format_ = Format::kFlac;
  const StreamInfo& info = flac_.info();
  rate_ = info.format.rate;
  channels_ = info.format.channels;
  length_ = info.length;
  return info.format.bits == 16 && length_ > 0 &&
         length_ * channels_ <= kMostSamplesInAByte * source_->size();
}

bool PlainAudio::open_mp3() {
  // Other formats may hold MP3 frames, or follow a tag too.
  if (!mp3::starts_with_frames(*source_, mp3_bytes_)) return false;
  mp3::Index index = mp3::find_frames(*source_, mp3_bytes_);
  if (index.tracks.size() > 1 || index.is_cut || index.damaged_at) return false;
  mp3_track_ = std::move(index.tracks[0]);
  if (mp3_track_.sound.layer != 3 || mp3_track_.promised > mp3_track_.length) return false;
  mp3_.open(mp3_bytes_, mp3_track_);
  format_ = Format::kMp3;
  rate_ = mp3_track_.sound.rate;
  channels_ = mp3_track_.sound.channels;
  length_ = mp3_track_.length;
  return true;
}

bool PlainAudio::open_packets() {
  if (!packets_.open(*source_) || !packets_.is_flawless()) return false;
  format_ = Format::kPackets;
  rate_ = packets_.rate();
  channels_ = packets_.channels();
  length_ = packets_.length();
  return length_ > 0;
}

void PlainAudio::prefer(int rate, bool mono) {
  if (!source_ || format_ != Format::kPackets) return;
  packets_.prefer(rate, mono);
  rate_ = packets_.rate();
  channels_ = packets_.channels();
  length_ = packets_.length();
}

template <class Read>
bool PlainAudio::try_reading(int64_t start, int64_t count, Read read) {
  if (!source_ || start < 0 || count < 0 || count > length_ - start) return false;
  try {
    if (read()) return true;
  } catch (const BadAudio&) {
  }
  source_.reset();
  return false;
}

bool PlainAudio::read(int64_t start, int64_t count, int16_t* out) {
  return try_reading(start, count, [&] {
    if (format_ != Format::kWav) return format_ == Format::kFlac && read_flac(start, count, out);
    const int64_t frame_bytes = 2 * channels_;
    source_->read(wav_samples_offset_ + start * frame_bytes, count * frame_bytes,
                  reinterpret_cast<uint8_t*>(out));
    return true;
  });
}

bool PlainAudio::read(int64_t start, int64_t count, float* out) {
  return try_reading(start, count, [&] {
    if (format_ == Format::kPackets) {
      packets_.seek(start);
      return packets_.read(count, out) == count && packets_.is_flawless();
    }
    if (format_ != Format::kMp3) return false;
    mp3_.seek(start);
    return mp3_.read(count, out) == count && !mp3_.damaged_at();
  });
}

bool PlainAudio::read_normalised(int64_t start, int64_t count, float* out) {
  constexpr float kScale = 1.0f / 32768;
  const int64_t size = count * channels_;
  if (is_lossy()) {
    if (!read(start, count, out)) return false;
    for (int64_t i = 0; i < size; ++i) out[i] *= kScale;
    return true;
  }
  // The integers fill the second half, and the floats catch up with them only at the end.
  int16_t* const whole = reinterpret_cast<int16_t*>(out) + size;
  if (!read(start, count, whole)) return false;
  constexpr int64_t kPiece = 1024;
  for (int64_t at = 0; at < size; at += kPiece) {
    int16_t piece[kPiece];
    const int64_t held = std::min(kPiece, size - at);
    std::memcpy(piece, whole + at, held * sizeof(int16_t));
    for (int64_t i = 0; i < held; ++i) out[at + i] = piece[i] * kScale;
  }
  return true;
}

bool PlainAudio::read_flac(int64_t start, int64_t count, int16_t* out) {
  // Reading it all shows whether the header is right. For a part, the last frame has to.
  if (count < length_ && !flac_.verified_length()) return false;
  flac_.seek(start);
  if (flac_.read(count, out) < count) return false;
  return start + count < length_ || flac_.read<int16_t>(1, nullptr) == 0;
}

}  // namespace fastfeat
