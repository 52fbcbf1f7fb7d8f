// A libFuzzer target for Ogg, Matroska, MP4 and their decoder. containers.sh builds and runs it.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "audio/packet_decoder.h"

namespace fastfeat {
namespace {

void load(bool (*use)(const FindSymbol&), const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (library && use([library](const char* name) { return dlsym(library, name); })) return;
  std::fprintf(stderr, "%s cannot be used.\n", path);
  std::exit(1);
}

void read_stretches(ByteSource& source, bool converts) {
  constexpr int64_t kCount = 2000;
  PacketDecoder decoder;
  if (!decoder.open(source)) return;
  if (converts) decoder.prefer(8000, true);
  std::vector<float> samples(kCount * decoder.channels());
  for (const int64_t position : {decoder.length() - kCount, int64_t(0), decoder.length() / 2}) {
    decoder.seek(position);
    decoder.read(kCount, samples.data());
  }
}

}  // namespace
}  // namespace fastfeat

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  using namespace fastfeat;
  load(use_libopus, std::getenv("LIBAVCODEC"));
  load(use_libavcodec, std::getenv("LIBAVCODEC"));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fastfeat;
  MemorySource source(data, size);
  try {
    read_stretches(source, size % 2);
  } catch (const BadAudio&) {
  }
  return 0;
}
