// A libFuzzer target for csrc/mp3. audio_decoders.sh builds and runs it.
#include <cmath>

#include "mp3/decoder.h"

namespace fastfeat {
namespace {

constexpr int64_t kMostSamples = 1 << 15, kStretch = 700;

// Whatever the bits, the samples are finite and a stretch equals that part of the whole.
void read_track(ReadAhead& bytes, const mp3::Track& track, int64_t somewhere) {
  static mp3::Decoder decoder;
  const int channels = track.sound.channels;
  const int64_t length = std::min(track.length, kMostSamples), start = somewhere % length;
  std::vector<float> whole(length * channels), stretch(kStretch * channels);
  decoder.open(bytes, track);
  decoder.seek(start);
  const int64_t count = decoder.read(std::min(kStretch, length - start), stretch.data());
  decoder.open(bytes, track);
  if (decoder.read(length, whole.data()) != length) abort();
  if (!std::all_of(whole.begin(), whole.end(), [](float x) { return std::isfinite(x); })) abort();
  if (std::memcmp(stretch.data(), &whole[start * channels], count * channels * sizeof(float))) {
    abort();
  }
}

}  // namespace
}  // namespace fastfeat

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fastfeat;
  MemorySource source(data, size);
  mp3::has_frames(source);
  mp3::stated_track(source);
  ReadAhead bytes;
  mp3::Index index;
  try {
    index = mp3::find_frames(source, bytes);
  } catch (const BadAudio&) {
  }
  for (const mp3::Track& track : index.tracks) {
    if (track.sound.layer == 3) read_track(bytes, track, data[size / 2] * 131);
  }
  return 0;
}
