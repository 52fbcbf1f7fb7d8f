// Mixes channels down to their mean, except that a channel of opposite polarity is inverted first.
//
// Polarity is judged for each half second, counted from the start of the recording. So a stretch
// needs only the blocks that it touches, and equals the same stretch of the whole.
#pragma once

#include <cstdint>

namespace fastfeat {

struct SampleRange {
  int64_t first, last;  // `last` is one past the end.
};

// What must be mixed in order to get `wanted`: whole blocks, and at least one where the recording
// ends in a short one. Its `last` may lie beyond the recording's `length`.
SampleRange mix_down_range(SampleRange wanted, int64_t length, int rate);

// `samples` are interleaved. They start where a block does, and end with one or with the recording.
void mix_down(const int16_t* samples, int64_t count, int channels, int rate, float* out);
void mix_down(const float* samples, int64_t count, int channels, int rate, float* out);

// Whether this interleaved stereo, taken as one block, would have a channel inverted.
bool are_opposed(const float* stereo, int64_t count);

}  // namespace fastfeat
