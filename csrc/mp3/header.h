// The four bytes that start a frame of MPEG audio, of any layer.
#pragma once

#include <cstdint>

namespace fastfeat::mp3 {

constexpr int kHeaderBytes = 4, kCrcBytes = 2;
constexpr int kGranule = 576;  // Layer III codes this many samples of a channel at a time.

// What all the frames of one recording have in common.
struct Sound {
  int layer, rate, channels;

  bool is_mpeg1() const { return rate >= 32000; }
  int frame_samples() const { return layer == 1 ? 384 : layer == 3 && !is_mpeg1() ? 576 : 1152; }
  int side_info_bytes() const {
    return is_mpeg1() ? (channels == 1 ? 17 : 32) : (channels == 1 ? 9 : 17);
  }
  bool operator==(const Sound& other) const {
    return layer == other.layer && rate == other.rate && channels == other.channels;
  }
};

struct Header {
  Sound sound;
  int bit_rate;  // In bit/s. It is 0 in free format, where only the next frame shows the size.
  bool is_padded, has_crc, mid_side, intensity;

  int side_info_offset() const { return kHeaderBytes + (has_crc ? kCrcBytes : 0); }
  int main_data_offset() const { return side_info_offset() + sound.side_info_bytes(); }

  // `free_size` is that of an unpadded frame in free format.
  int frame_bytes(int free_size) const {
    if (!bit_rate) return free_size + is_padded;
    const int slot = sound.layer == 1 ? 4 : 1;
    return (sound.frame_samples() / 8 / slot * bit_rate / sound.rate + is_padded) * slot;
  }
};

// False if these bytes are no header.
inline bool parse_header(const uint8_t* bytes, Header& header) {
  static constexpr int kRates[4][4] = {
      {11025, 12000, 8000}, {}, {22050, 24000, 16000}, {44100, 48000, 32000}};
  // In kbit/s: for MPEG-2 and 2.5, then for MPEG-1, by layer.
  static constexpr uint16_t kBitRates[2][3][15] = {
      {{0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256},
       {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
       {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}},
      {{0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448},
       {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384},
       {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}}};
  constexpr int kJointStereo = 1, kMono = 3;

  if (bytes[0] != 0xff || bytes[1] < 0xe0) return false;
  const int bit_rate_code = bytes[2] >> 4, mode = bytes[3] >> 6;
  Sound& sound = header.sound;
  sound = {4 - (bytes[1] >> 1 & 3), kRates[bytes[1] >> 3 & 3][bytes[2] >> 2 & 3],
           mode == kMono ? 1 : 2};
  if (sound.layer == 4 || !sound.rate || bit_rate_code == 15) return false;
  header.bit_rate = 1000 * kBitRates[sound.is_mpeg1()][sound.layer - 1][bit_rate_code];
  header.is_padded = bytes[2] & 2;
  header.has_crc = !(bytes[1] & 1);
  header.mid_side = mode == kJointStereo && bytes[3] & 0x20;
  header.intensity = mode == kJointStereo && bytes[3] & 0x10;
  return true;
}

}  // namespace fastfeat::mp3
