// Joint stereo: from mid and side, or from one spectrum and its positions, to left and right.
#pragma once

#include "mp3/side_info.h"

namespace fastfeat::FASTFEAT_ISA::layer3 {

inline void undo_mid_side(float* __restrict left, float* __restrict right, int begin, int end) {
  constexpr float kSqrtHalf = 0.707106769f;
  for (int line = begin; line < end; ++line) {
    const float mid = left[line], side = right[line];
    left[line] = (mid + side) * kSqrtHalf;
    right[line] = (mid - side) * kSqrtHalf;
  }
}

// Intensity stereo applies to the bands above the right channel's last value, in each window.
inline void find_intensity_bands(const Bands& bands, const float* right, bool* is_intensity) {
  bool has_values[3] = {};
  for (int band = bands.count - 1; band >= 0; --band) {
    if (band == bands.long_count - 1) has_values[0] |= has_values[1] | has_values[2];
    bool& found = has_values[band < bands.long_count ? 0 : (band - bands.long_count) % 3];
    for (int line = bands.starts[band]; line < bands.starts[band + 1] && !found; ++line) {
      found = right[line] != 0;
    }
    is_intensity[band] = !found;
  }
}

struct Shares {
  float left, right;
};

// False for the position that says that a band has no intensity stereo after all.
inline bool intensity_shares(const Tables& tables, const FrameData& frame, const GranuleInfo& info,
                             const ScaleFactors& positions, int band, Shares& shares) {
  const int position = positions.values[band];
  if (frame.is_mpeg1) {
    if (position >= 7) return false;
    shares = {tables.intensity_shares[position][0], tables.intensity_shares[position][1]};
    return true;
  }
  int group = 0;
  for (int rest = band; (rest -= positions.groups.counts[group]) >= 0;) ++group;
  if (position > 0 && position == (1 << positions.groups.bits[group]) - 1) return false;
  const int attenuation = (position + 1) / 2 << (info.scalefac_compress & 1);
  const float weaker = tables.gains[-attenuation - Tables::kLowestGain];
  shares = position % 2 ? Shares{weaker, 1} : Shares{1, weaker};
  return true;
}

// `info` and `positions` are the right channel's.
inline void undo_intensity(const Tables& tables, const FrameData& frame, const GranuleInfo& info,
                           ScaleFactors positions, float* left, float* right) {
  const Bands& bands = frame.bands[info.kind];
  bool is_intensity[Bands::kMost];
  find_intensity_bands(bands, right, is_intensity);
  const int windows = info.kind == kLong ? 1 : 3;
  for (int band = 0; band < bands.count; ++band) {
    const int begin = bands.starts[band], end = bands.starts[band + 1];
    // The highest band has no position, and takes that of the band below. If that one holds a
    // scale factor instead, the conformance streams of MPEG-2 have the centre.
    const int coded = band < bands.count - windows ? band : band - windows;
    if (!frame.is_mpeg1 && !is_intensity[coded]) positions.values[coded] = 0;
    Shares shares;
    if (is_intensity[band] && intensity_shares(tables, frame, info, positions, coded, shares)) {
      for (int line = begin; line < end; ++line) {
        right[line] = left[line] * shares.right;
        left[line] *= shares.left;
      }
    } else if (frame.mid_side) {
      undo_mid_side(left, right, begin, end);
    }
  }
}

}  // namespace fastfeat::FASTFEAT_ISA::layer3
