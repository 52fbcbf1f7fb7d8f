// From a frame's bits to the spectra of its granules.
#pragma once

#include "mp3/huffman.h"
#include "mp3/stereo.h"

namespace fastfeat::FASTFEAT_ISA::layer3 {

// A short band holds one window after another, and the filter bank wants them interleaved.
// Returns where the last band with values ends.
inline int interleave_windows(const Bands& bands, int lines, float* spectrum) {
  float windows[kLines];
  int band = bands.long_count;
  for (; bands.starts[band] < lines; band += 3) {
    const int width = bands.starts[band + 1] - bands.starts[band];
    float* out = spectrum + bands.starts[band];
    memcpy(windows, out, 3 * width * sizeof(float));
    for (int i = 0; i < width; ++i) {
      for (int window = 0; window < 3; ++window) out[3 * i + window] = windows[window * width + i];
    }
  }
  return bands.starts[band];
}

class FrameUnpacker {
 public:
  FrameUnpacker(const Tables& tables, const FrameData& frame) : tables_(tables), frame_(frame) {
    read_side_info(frame, side_);
    position_ = -8 * side_.main_data_begin;
  }

  bool is_valid() const { return is_valid_; }

  void unpack_granule(int granule, Batch* batches, int lane) {
    float* spectra[2] = {};
    int lines[2] = {};
    for (int channel = 0; channel < frame_.channels; ++channel) {
      spectra[channel] = batches[channel].values + lane * kLines;
      lines[channel] = read_spectrum(granule, channel, spectra[channel]);
    }
    if (frame_.mid_side || frame_.intensity) lines[0] = lines[1] = max(lines[0], lines[1]);
    if (frame_.intensity) {
      undo_intensity(tables_, frame_, side_.granules[granule][1], factors_[1], spectra[0],
                     spectra[1]);
    } else if (frame_.mid_side) {
      undo_mid_side(spectra[0], spectra[1], 0, min((lines[0] + 15) & -16, kLines));
    }
    for (int channel = 0; channel < frame_.channels; ++channel) {
      const GranuleInfo& info = side_.granules[granule][channel];
      if (info.kind != kLong) {
        lines[channel] =
            interleave_windows(frame_.bands[info.kind], lines[channel], spectra[channel]);
      }
      batches[channel].shapes[lane] = {info.block_type, info.mixed_block, lines[channel]};
    }
  }

 private:
  // Returns the number of lines that may not be zero.
  int read_spectrum(int granule, int channel, float* spectrum) {
    GranuleInfo& info = side_.granules[granule][channel];
    BitReader bits{frame_.main_data, position_};
    position_ += info.part2_3_length;
    ScaleFactors& factors = factors_[channel];
    factors.groups =
        frame_.is_mpeg1 ? mpeg1_groups(info) : mpeg2_groups(info, frame_.intensity && channel == 1);

    // The first frames of a stream that was cut out of a longer one point to bytes before it.
    const bool has_start = bits.position >= -8 * frame_.earlier_bytes;
    is_valid_ &= info.is_valid && position_ <= 8 * frame_.main_bytes;
    float unscaled[kLines + kLanes];
    int lines = 0;
    if (has_start && is_valid_) {
      const bool may_keep = granule == 1 && info.kind == kLong;
      read_scale_factors(bits, may_keep ? side_.scfsi[channel] : 0, factors);
      lines = decode_lines(tables_, info, bits, position_, unscaled);
    }
    requantise(tables_, info, frame_.bands[info.kind], factors, unscaled, lines, spectrum);
    return lines;
  }

  const Tables& tables_;
  const FrameData& frame_;
  SideInfo side_;
  ScaleFactors factors_[2] = {};
  int position_;  // Of the next granule, in bits from the frame's own main data.
  bool is_valid_ = true;
};

inline bool unpack_frame(const Tables& tables, const FrameData& frame, Batch* batches, int lane) {
  FrameUnpacker unpacker(tables, frame);
  for (int granule = 0; granule <= frame.is_mpeg1; ++granule) {
    unpacker.unpack_granule(granule, batches, lane + granule);
  }
  return unpacker.is_valid();
}

}  // namespace fastfeat::FASTFEAT_ISA::layer3
