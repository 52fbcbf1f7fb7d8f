// Decodes shorten, versions 1 and 2, as NIST SPHERE files embed it: 16-bit PCM or mu-law.
// The format is described in Robinson, "SHORTEN: simple lossless and near-lossless waveform
// compression" (1994).
#pragma once

#include <vector>

#include "audio/shorten_bits.h"

namespace fastfeat {

// Every method may throw BadAudio; after that, the decoder needs `open`.
class ShortenDecoder {
 public:
  // The stream starts at `offset`. The source must outlive its use.
  void open(ByteSource& source, int64_t offset);

  int channels() const { return int(channels_.size()); }

  // Of the first byte that has not been decoded.
  int64_t offset() const { return bits_.offset(); }

  // The sum of the samples handed out, as they were stored, which is SPHERE's checksum.
  uint16_t checksum() const { return checksum_; }

  // Interleaved and linear. Fewer samples a channel than `count` only at the end.
  int64_t read(int64_t count, int16_t* out);

 private:
  enum class Coding { kPcm, kMulaw, kMulawWithTwoZeros };

  struct Channel {
    std::vector<int64_t> values;  // The last kHistory of the block before, then this block.
    std::vector<int64_t> means;   // Of the latest blocks, the oldest first.
    std::vector<int16_t> stored;  // This block's PCM samples or mu-law codes.
  };

  int read_setting(const char* name, int least, int most);
  void set_shift(int shift);
  bool decode_blocks();
  void decode_block(uint32_t command, Channel& channel);
  template <class Predict>
  void add_residuals(int low_bits, int64_t* block, Predict predict);
  void decode_linear(int low_bits, int64_t mean, int64_t* block);
  int64_t running_mean(const Channel& channel) const;
  void remember_mean(Channel& channel) const;
  void store_block(Channel& channel) const;

  ShortenBits bits_;
  int version_ = 0, block_size_ = 0, most_order_ = 0, shift_ = 0;
  Coding coding_ = Coding::kPcm;
  std::vector<Channel> channels_;
  std::vector<uint8_t> mulaw_codes_;  // For the values from -128 up.
  int decoded_ = 0, taken_ = 0;       // Of the current blocks.
  bool ended_ = false;
  uint16_t checksum_ = 0;
};

}  // namespace fastfeat
