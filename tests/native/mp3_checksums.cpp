// MP3 frames of random bits, which reach every table, block type and stereo mode.
#include <random>

#include "checksum.h"
#include "mp3/decoder.h"

namespace fastfeat {
namespace {

// Overwrites `count` bits from bit `at`.
void put_bits(uint8_t* bytes, int at, int count, unsigned value) {
  for (; count--; ++at) {
    const int mask = 0x80 >> at % 8;
    bytes[at / 8] = uint8_t(value >> count & 1 ? bytes[at / 8] | mask : bytes[at / 8] & ~mask);
  }
}

std::vector<uint8_t> random_frames(int version, int rate_code, bool is_mono, std::mt19937& bits) {
  std::vector<uint8_t> stream;
  for (int number = 0; number < 100; ++number) {
    const uint8_t start[] = {0xff, uint8_t(0xe3 | version << 3), uint8_t(0xe0 | rate_code << 2),
                             uint8_t(is_mono ? 0xc0 : 0x40 | (bits() & 0x30))};
    mp3::Header header{};
    mp3::parse_header(start, header);
    std::vector<uint8_t> frame(start, start + sizeof start);
    while (int(frame.size()) < header.frame_bytes(0)) frame.push_back(uint8_t(bits()));
    // Each granule gets no more bits and values than there is room for.
    const bool is_mpeg1 = header.sound.is_mpeg1();
    const int granules = header.sound.channels * (is_mpeg1 ? 2 : 1), size = is_mpeg1 ? 59 : 63;
    for (int i = 1; i <= granules; ++i) {
      const int at = 8 * header.main_data_offset() - i * size;
      put_bits(frame.data(), at, 12, bits() % 1700);
      put_bits(frame.data(), at + 12, 9, bits() % 150);
    }
    stream.insert(stream.end(), frame.begin(), frame.end());
  }
  return stream;
}

}  // namespace

bool check_mp3() {
  std::mt19937 bits;
  bool good = true;
  for (const int version : {3, 2, 0}) {
    for (int rate_code = 0; rate_code < 3; ++rate_code) {
      const std::vector<uint8_t> stream = random_frames(version, rate_code, rate_code == 1, bits);
      MemorySource source(stream.data(), stream.size());
      ReadAhead bytes;
      const mp3::Track track = mp3::find_frames(source, bytes).tracks.at(0);
      std::vector<float> samples(track.length * track.sound.channels);
      mp3::Decoder decoder;
      decoder.open(bytes, track);
      decoder.read(track.length, samples.data());
      print("mp3", track.sound.rate, samples.data(), samples.size());
      good &= 2 * size_t(std::count(samples.begin(), samples.end(), 0.0f)) < samples.size();
    }
  }
  return good;
}

}  // namespace fastfeat
