// The parts of a FLAC stream (RFC 9639), as plain data.
#pragma once

#include <stdint.h>

namespace fastfeat {

// A fuzzer can seldom get a checksum right, and would not reach the code behind it.
#if defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
constexpr bool kEnforceChecksums = false;
#else
constexpr bool kEnforceChecksums = true;
#endif

struct FlacFormat {
  int rate, channels, bits;
};

enum class Stereo { kIndependent, kLeftSide, kSideRight, kMidSide };

struct FrameHeader {
  FlacFormat format;
  Stereo stereo;
  int block_size;
  bool counts_samples;  // Whether `number` counts samples rather than frames.
  int64_t number;
  int bytes;  // Of the header itself.
};

// One channel of one frame. Every kind is held as a linear predictor and its residuals.
struct Subframe {
  static constexpr int kMaxOrder = 32;
  // First the residuals, with the sign folded into the lowest bit; once restored, the samples.
  // There is room for `size` rounded up to a multiple of 4.
  int32_t* values;
  int size;
  int bits;    // Of a sample without its wasted bits.
  int wasted;  // Low bits that are zero in every sample.
  int order, shift;
  int32_t weights[kMaxOrder];  // The first is for the latest sample.
};

enum class FrameFault { kNone, kRunsPastTheEnd, kInvalid, kWrongChecksum };

struct ParsedFrame {
  FrameFault fault;
  int64_t bytes;
};

}  // namespace fastfeat
