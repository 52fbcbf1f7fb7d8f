// Decodes Layer III of MPEG-1, 2 and 2.5 (ISO/IEC 11172-3 and 13818-3).
#pragma once

#include "mp3/index.h"
#include "mp3/kernels.h"

namespace fastfeat::mp3 {

// The main data of consecutive frames, end to end.
class Reservoir {
 public:
  static constexpr int kReach = 511;  // A frame's granules start at most this far back.

  void clear() { size_ = 0; }
  // Appends a frame's bytes, and points `frame` at them.
  void add(const uint8_t* bytes, int count, FrameData& frame);

 private:
  static constexpr int kCapacity = 1 << 13;
  uint8_t bytes_[kCapacity + FrameData::kPadding];
  int size_ = 0;
};

// Lengths and positions are in samples a channel. A stretch has the same bits as that part of the
// whole. Reuse a decoder: it keeps its buffers.
class Decoder {
 public:
  // The track is of Layer III. It and the bytes must outlive their use.
  void open(ReadAhead& bytes, const Track& track);

  void seek(int64_t position);
  // Interleaved, on the int16 scale. Fewer only at the end.
  int64_t read(int64_t count, float* out);

  // The first frame so far that contradicted itself, and was replaced by silence.
  std::optional<int64_t> damaged_at() const { return damaged_at_; }

 private:
  struct Buffers {
    Batch batches[2];
    alignas(64) float scratch[Batch::kMostLanes * kGranule];
    Reservoir reservoir;
  };

  void restart(const Part& part, int64_t sample);
  void decode_batch();
  bool load_frame(int64_t number, FrameData& data);
  void unpack_frame(int64_t number, int lane);
  void copy_out(int64_t first, int64_t count, float* out) const;

  ReadAhead* bytes_ = nullptr;
  const Track* track_ = nullptr;
  std::unique_ptr<Buffers> buffers_;
  int64_t position_ = 0;
  std::optional<int64_t> damaged_at_;

  const Part* part_ = nullptr;  // The one that the batches come from.
  int64_t next_frame_ = 0;
  // Among the part's decoded samples: from where they are right, and where the batches end.
  int64_t settled_ = 0, batch_end_ = 0;
};

}  // namespace fastfeat::mp3
