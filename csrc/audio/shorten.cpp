#include "audio/shorten.h"

#include <array>
#include <numeric>

namespace fastfeat {
namespace {

enum Command : uint32_t {
  kAroundMean,
  kFirstDifference,
  kSecondDifference,
  kThirdDifference,
  kQuit,
  kSetBlockSize,
  kSetShift,
  kLinear,
  kZeros,
};

enum SampleType { kOldMulaw = 0, kPcmBigEndian = 3, kPcmLittleEndian = 5, kNewMulaw = 8 };

constexpr int kHistory = 64;  // The highest order of a predictor.
constexpr int kWeightBits = 5;
constexpr int kMostBlockSize = 65535;

// Of the 128 mu-law levels on one side of zero (ITU-T G.711).
int mulaw_magnitude(int level) { return ((8 * (level & 15) + 132) << (level >> 4)) - 132; }

std::array<int16_t, 256> linear_values_of_mulaw() {
  std::array<int16_t, 256> values;
  for (int level = 0; level < 128; ++level) {
    values[0xff - level] = int16_t(mulaw_magnitude(level));
    values[0x7f - level] = int16_t(-mulaw_magnitude(level));
  }
  return values;
}

// Shorten predicts a mu-law code's rank, from -128 to 127. With a shift, the levels that survive
// rounding down to that many fewer bits rank nearest to zero, and the others after them.
std::vector<uint8_t> mulaw_codes_by_rank(int shift) {
  const auto rounded = [shift](int level) { return (mulaw_magnitude(level) + 4) / 8 >> shift; };
  const auto survives = [&](int level) { return !level || rounded(level) != rounded(level - 1); };
  const auto survives_below_zero = [&](int level) {
    return level == 127 || (level && survives(level));
  };
  std::vector<int> above(128), below(128);
  std::iota(above.begin(), above.end(), 0);
  std::iota(below.begin(), below.end(), 0);
  std::stable_partition(above.begin(), above.end(), survives);
  std::stable_partition(below.begin(), below.end(), survives_below_zero);
  std::vector<uint8_t> codes(256);
  for (int i = 0; i < 128; ++i) {
    codes[128 + i] = uint8_t(0xff - above[i]);
    codes[127 - i] = uint8_t(0x7f - below[i]);
  }
  return codes;
}

}  // namespace

void ShortenDecoder::open(ByteSource& source, int64_t offset) {
  bits_.attach(source, offset);
  if (bits_.take(32) != 0x616a6b67) bits_.fail("it does not start with \"ajkg\"");
  version_ = bits_.take(8);
  if (version_ != 1 && version_ != 2) bits_.fail("its version is not 1 or 2");

  const uint32_t type = bits_.take_sized();
  if (type == kPcmBigEndian || type == kPcmLittleEndian) {
    coding_ = Coding::kPcm;
  } else if (type == kOldMulaw || type == kNewMulaw) {
    coding_ = type == kOldMulaw ? Coding::kMulaw : Coding::kMulawWithTwoZeros;
  } else {
    throw BadAudio("The shorten stream has samples of type " + std::to_string(type) +
                   ". Only 16-bit PCM and lossless mu-law are read.");
  }
  const int channels = read_setting("number of channels", 1, 64);
  block_size_ = read_setting("block size", 1, kMostBlockSize);
  most_order_ = read_setting("highest order", 0, kHistory);
  const int blocks_in_mean = read_setting("span of the mean", 0, 1024);
  read_setting("number of bytes stored as they are", 0, 0);

  channels_.assign(channels, {std::vector<int64_t>(kHistory), {}, {}});
  for (Channel& channel : channels_) channel.means.resize(blocks_in_mean);
  set_shift(0);
  decoded_ = taken_ = checksum_ = 0;
  ended_ = false;
}

int ShortenDecoder::read_setting(const char* name, int least, int most) {
  const int64_t value = bits_.take_sized();
  if (value < least || value > most) {
    bits_.fail(std::string("its ") + name + " is " + std::to_string(value));
  }
  return int(value);
}

void ShortenDecoder::set_shift(int shift) {
  shift_ = shift;
  if (coding_ != Coding::kPcm) mulaw_codes_ = mulaw_codes_by_rank(shift);
}

int64_t ShortenDecoder::read(int64_t count, int16_t* out) {
  static const auto linear = linear_values_of_mulaw();
  const int stride = channels();
  int64_t done = 0;
  while (done < count && (taken_ < decoded_ || decode_blocks())) {
    const int size = int(std::min<int64_t>(count - done, decoded_ - taken_));
    for (int c = 0; c < stride; ++c) {
      const int16_t* stored = channels_[c].stored.data() + taken_;
      int16_t* target = out + done * stride + c;
      checksum_ += std::accumulate(stored, stored + size, 0u);
      const bool is_linear = coding_ == Coding::kPcm;
      for (int i = 0; i < size; ++i) target[i * stride] = is_linear ? stored[i] : linear[stored[i]];
    }
    taken_ += size;
    done += size;
  }
  return done;
}

// One block for each channel. False at the end.
bool ShortenDecoder::decode_blocks() {
  for (int channel = 0; !ended_ && channel < channels();) {
    const uint32_t command = bits_.take_rice(2);
    const bool fits_anywhere = command != kQuit && command != kSetBlockSize;
    if (command > kZeros || (channel && !fits_anywhere)) bits_.fail("a command is invalid");
    if (command == kQuit) {
      ended_ = true;
    } else if (command == kSetBlockSize) {
      block_size_ = read_setting("block size", 1, kMostBlockSize);
    } else if (command == kSetShift) {
      const uint32_t shift = bits_.take_rice(2);
      if (shift > 32) bits_.fail("a shift is too large");
      if (int(shift) != shift_) set_shift(shift);
    } else {
      decode_block(command, channels_[channel++]);
    }
  }
  taken_ = 0;
  decoded_ = ended_ ? 0 : block_size_;
  return !ended_;
}

// `predict` is given the place of a sample, and may look at those before it.
template <class Predict>
void ShortenDecoder::add_residuals(int low_bits, int64_t* block, Predict predict) {
  bits_.take_many_signed(low_bits, block_size_, [&](int64_t residual) {
    const int64_t sample = predict(block) + residual;
    // Without this, damage could grow until it overflowed.
    if (sample != int16_t(sample)) bits_.fail("a sample is out of range");
    *block++ = sample;
  });
}

void ShortenDecoder::decode_block(uint32_t command, Channel& channel) {
  std::vector<int64_t>& values = channel.values;
  values.erase(values.begin(), values.end() - kHistory);
  values.resize(kHistory + block_size_);
  if (command != kZeros) {
    const uint32_t low_bits = bits_.take_rice(3);
    if (low_bits > 30) bits_.fail("a block's residuals are too wide");
    int64_t* block = values.data() + kHistory;
    const int64_t mean = running_mean(channel);
    if (command == kAroundMean) {
      add_residuals(low_bits, block, [mean](const int64_t*) { return mean; });
    } else if (command == kFirstDifference) {
      add_residuals(low_bits, block, [](const int64_t* x) { return x[-1]; });
    } else if (command == kSecondDifference) {
      add_residuals(low_bits, block, [](const int64_t* x) { return 2 * x[-1] - x[-2]; });
    } else if (command == kThirdDifference) {
      add_residuals(low_bits, block, [](const int64_t* x) { return 3 * (x[-1] - x[-2]) + x[-3]; });
    } else {
      decode_linear(low_bits, mean, block);
    }
  }
  remember_mean(channel);
  store_block(channel);
}

void ShortenDecoder::decode_linear(int low_bits, int64_t mean, int64_t* block) {
  const uint32_t order = bits_.take_rice(2);
  if (order > uint32_t(most_order_)) bits_.fail("a predictor's order is too high");
  int64_t weights[kHistory];
  for (uint32_t j = 0; j < order; ++j) {
    weights[j] = bits_.take_signed(kWeightBits);
    if (weights[j] != int16_t(weights[j])) bits_.fail("a predictor's weight is too large");
  }
  const int64_t bias = version_ == 1 ? 0 : 1 << kWeightBits;
  add_residuals(low_bits, block, [&](const int64_t* x) {
    int64_t sum = bias;
    for (int j = 0; j < int(order); ++j) sum += weights[j] * (x[-1 - j] - mean);
    return mean + (sum >> kWeightBits);
  });
}

// Version 2 rounds its means, and keeps them on the scale that the samples have after the shift.
int64_t ShortenDecoder::running_mean(const Channel& channel) const {
  const int64_t count = channel.means.size();
  if (count == 0) return 0;
  const int64_t sum = std::accumulate(channel.means.begin(), channel.means.end(), int64_t(0));
  return version_ == 1 ? sum / count : (sum + count / 2) / count >> shift_;
}

void ShortenDecoder::remember_mean(Channel& channel) const {
  if (channel.means.empty()) return;
  const auto block = channel.values.begin() + kHistory;
  const int64_t sum = std::accumulate(block, channel.values.end(), int64_t(0));
  const int64_t rounded = (sum + block_size_ / 2) / block_size_;
  channel.means.erase(channel.means.begin());
  channel.means.push_back(version_ == 1 ? sum / block_size_ : rounded * (int64_t(1) << shift_));
}

void ShortenDecoder::store_block(Channel& channel) const {
  const int64_t* block = channel.values.data() + kHistory;
  channel.stored.resize(block_size_);
  bool in_range = true;
  if (coding_ == Coding::kPcm) {
    for (int i = 0; i < block_size_; ++i) {
      const int64_t sample = block[i] * (int64_t(1) << shift_);
      channel.stored[i] = int16_t(sample);
      in_range &= sample == int16_t(sample);
    }
  } else {
    // The newer kind keeps -1 for minus zero, which moves the other negative ranks down.
    const bool has_two_zeros = coding_ == Coding::kMulawWithTwoZeros;
    for (int i = 0; i < block_size_; ++i) {
      const int64_t rank = block[i] + (has_two_zeros & (block[i] < 0));
      const uint8_t code = mulaw_codes_[uint8_t(rank + 128)];
      channel.stored[i] = has_two_zeros && block[i] == -1 ? 0x7f : code;
      in_range &= rank == int8_t(rank);
    }
  }
  if (!in_range) bits_.fail("a sample is out of range");
}

}  // namespace fastfeat
