// The hot loops of the FLAC decoder.
#pragma once

#include "audio/flac_frame.h"
#include "dispatch.h"

namespace fastfeat {

struct AudioKernels {
  // `frame` starts at the header, and is padded like a ByteSpan. Each subframe has its `values`
  // set.
  ParsedFrame (*parse_frame)(const uint8_t* frame, int64_t size, const FrameHeader&, Subframe*);
  // Every subframe must have room for the longest.
  void (*restore_subframes)(const Subframe*, int count);
  void (*undo_stereo)(Stereo, const Subframe* pair);
  // These interleave samples `first` to `first + count` of a frame, on the int16 scale.
  void (*write_int16)(const FlacFormat&, const Subframe*, int first, int count, int16_t* out);
  void (*write_float)(const FlacFormat&, const Subframe*, int first, int count, float* out);
};

FASTFEAT_DISPATCH(AudioKernels, audio_kernels)

}  // namespace fastfeat
