// The hot loops of the MP3 decoder. Frames are unpacked into spectra one by one. The filter banks
// then turn a batch of spectra into samples, with one granule in each SIMD lane.
#pragma once

#include "dispatch.h"
#include "mp3/tables.h"

namespace fastfeat::mp3 {

// One frame's bytes, and what its header says.
struct FrameData {
  // This many zeros follow the main data, so that bit readers need few checks.
  static constexpr int kPadding = 64;

  bool is_mpeg1, mid_side, intensity;
  int channels;
  const Bands* bands;        // For each BlockKind.
  const uint8_t* side_info;  // Padded like a ByteSpan.
  // The frame's own part of the bit reservoir, after `earlier_bytes` from the frames before it.
  const uint8_t* main_data;
  int main_bytes, earlier_bytes;
};

struct GranuleShape {
  int block_type;
  bool is_mixed;  // Its two lowest subbands have the normal long window.
  int lines;      // The spectrum is zero from here on.
};

// Consecutive granules of one channel.
struct Batch {
  static constexpr int kMostLanes = 16;

  // What the granules so far add to the next one. It is all zero at the start of a stream.
  struct Carry {
    float overlap[32][18];  // By subband.
    float slots[32][15];    // The last time slots, by output of the DCT.
    int subbands;           // `overlap` is zero from here on.
  };

  // Each granule's 576 spectral lines, and then its samples. A vector's room follows.
  alignas(64) float values[kMostLanes * 576 + kMostLanes];
  GranuleShape shapes[kMostLanes];
  Carry carry;
};

struct Kernels {
  // Fills in the frame's granules from `lane` on, in one batch for each channel. Returns false if
  // the frame contradicts itself. A granule whose bits are missing or wrong is silent.
  bool (*unpack_frame)(const Tables&, const FrameData&, Batch*, int lane);
  // Every lane must be filled. `scratch` holds 576 vectors.
  void (*synthesise)(const Tables&, Batch&, void* scratch);
};

}  // namespace fastfeat::mp3

namespace fastfeat {
FASTFEAT_DISPATCH(mp3::Kernels, mp3_kernels)
}  // namespace fastfeat
