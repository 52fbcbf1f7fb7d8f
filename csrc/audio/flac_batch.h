// Frames that are parsed one by one and then restored together, a subframe in each SIMD lane.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "audio/kernels.h"

namespace fastfeat {

class FrameBatch {
 public:
  ~FrameBatch() {
    if (row_capacity() > spare().capacity) spare() = std::move(rows_memory_);
  }

  void clear() { frames_ = rows_ = current_ = written_ = 0; }

  bool is_used_up() const { return current_ == frames_; }

  bool has_room_for(const FrameHeader& header) const {
    return rows_ == 0 ||
           (rows_ + header.format.channels <= kRows && header.block_size <= row_capacity());
  }

  // Where the next frame is to be parsed. It counts only once it is added.
  Subframe* place_for(const FrameHeader& header) {
    if (header.block_size > row_capacity()) make_rows(header.block_size);
    return subframes_ + rows_;
  }

  void add(const FrameHeader& header) {
    headers_[frames_++] = header;
    rows_ += header.format.channels;
  }

  void restore() {
    audio_kernels().restore_subframes(subframes_, rows_);
    for (int frame = 0; frame < frames_; ++frame) {
      const Stereo stereo = headers_[frame].stereo;
      if (stereo != Stereo::kIndependent) audio_kernels().undo_stereo(stereo, subframes_of(frame));
    }
  }

  // Hands out up to `most` samples a channel of one frame, or drops them if `out` is null.
  template <class Sample>
  int take(int64_t most, Sample* out) {
    const FrameHeader& header = headers_[current_];
    const int count = int(std::min<int64_t>(most, header.block_size - written_));
    if (out) write(header.format, count, out);
    written_ += count;
    if (written_ == header.block_size) {
      ++current_;
      written_ = 0;
    }
    return count;
  }

 private:
  static constexpr int kRows = 16;

  struct RowMemory {
    std::unique_ptr<AlignedBytes> bytes;
    int capacity = 0;  // Of each row.
  };

  // Left by an earlier batch. Fresh pages would cost a short file as much as its decoding.
  static RowMemory& spare() {
    static thread_local RowMemory memory;
    return memory;
  }

  int row_capacity() const { return rows_memory_.capacity; }

  const Subframe* subframes_of(int frame) const {
    return subframes_ + frame * headers_[frame].format.channels;
  }

  void write(const FlacFormat& format, int count, int16_t* out) const {
    audio_kernels().write_int16(format, subframes_of(current_), written_, count, out);
  }

  void write(const FlacFormat& format, int count, float* out) const {
    audio_kernels().write_float(format, subframes_of(current_), written_, count, out);
  }

  void make_rows(int block_size) {
    // An odd number of cache lines, or all rows would compete for the same few sets of the cache.
    const int capacity = ((block_size + 15) / 16 | 1) * 16;
    rows_memory_ = std::exchange(spare(), {});
    if (row_capacity() < capacity) {
      rows_memory_ = {std::make_unique<AlignedBytes>(sizeof(int32_t) * kRows * capacity), capacity};
    }
    int32_t* first = static_cast<int32_t*>(rows_memory_.bytes->get());
    for (int row = 0; row < kRows; ++row) subframes_[row].values = first + row * row_capacity();
  }

  RowMemory rows_memory_;
  Subframe subframes_[kRows];
  FrameHeader headers_[kRows];
  int frames_ = 0, rows_ = 0;
  int current_ = 0, written_ = 0;  // The frame being handed out, and how much of it has been.
};

}  // namespace fastfeat
