// A libFuzzer target for the decoders in csrc/audio. audio_decoders.sh builds and runs it.
#include <vector>

#include "audio/plain_audio.h"
#include "audio/shorten.h"

namespace fastfeat {
namespace {

constexpr int64_t kMostSamples = 1 << 16;

void read_flac(ByteSource& source, int64_t somewhere) {
  FlacDecoder decoder;
  if (!decoder.open(source)) return;
  std::vector<float> samples(1000 * decoder.info().format.channels);
  decoder.verified_length();
  decoder.seek(somewhere);
  decoder.read(1000, samples.data());
  decoder.seek(0);
  while (decoder.position() < kMostSamples && decoder.read(1000, samples.data())) {
  }
}

void read_shorten(ByteSource& source) {
  ShortenDecoder decoder;
  decoder.open(source, 0);
  const int64_t count = kMostSamples / decoder.channels();
  decoder.read(count, std::vector<int16_t>(kMostSamples).data());
}

void read_plain(const uint8_t* data, int64_t size) {
  PlainAudio audio;
  if (!audio.open_memory(data, size)) return;
  const int64_t count = std::min(audio.length(), kMostSamples / audio.channels());
  std::vector<int16_t> samples(count * audio.channels());
  audio.read(0, count, samples.data());
  audio.read(count / 2, count / 4, samples.data());
}

}  // namespace
}  // namespace fastfeat

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fastfeat;
  MemorySource source(data, size);
  read_plain(data, size);
  try {
    size&& data[0] == 'a' ? read_shorten(source)
                          : read_flac(source, size ? data[size / 2] * 200 : 0);
  } catch (const BadAudio&) {
  }
  return 0;
}
