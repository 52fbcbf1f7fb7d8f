// Takes utterances from audio files to finished matrices without returning to Python.
//
// It declines whatever is unusual or would need a message. Python gives the same bits for those.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "audio/mix_down.h"
#include "audio/plain_audio.h"
#include "features/engine.h"
#include "matrix/layouts.h"

namespace fastfeat {

struct ShardSettings {
  int64_t offset, slack, shift;  // The plan's: n samples give (n + slack) / shift frames.
  int threads;
  int preferred_rate;                           // What Opus may decode straight to, or 0.
  double shortest_utterance, shortest_segment;  // In seconds.
  bool compress, stats;
};

enum class Content { kPath, kFlacPath, kBytes };

// One of an utterance's versions, each at its own speed and volume.
struct CopyRequest {
  uint64_t seed;
  float scale;
};

struct ShardItem {
  // In place of a channel's number: the audio must have only one; or all are mixed down.
  static constexpr int kOnlyChannel = -1, kMixedDown = -2;

  int64_t recording;         // A number that its segments share. They follow each other.
  std::string_view content;  // Followed by a zero.
  Content kind;
  double start, end;  // In seconds. A negative start means no segment, a negative end all the rest.
  int channel;
  std::vector<CopyRequest> copies;
};

// Its pointers lead into the arena.
struct FinishedMatrix {
  int64_t frames;
  float seconds;
  const void* values;  // float32, unless there is a layout.
  std::optional<CompressedLayout> layout;
  const double* stats;  // Null unless asked for.
};

struct FileHeader {
  int rate, channels;
  int64_t length;
};

struct FinishedItem {
  std::vector<FinishedMatrix> copies;  // None if it is declined.
  // For WAV, FLAC and MP3. The other formats may be decoded to another rate than they state.
  std::optional<FileHeader> header;
};

struct ShardProgress {
  std::vector<FinishedItem> items;
  int new_rate = 0;  // The next item's, if add_rate must come first.
};

struct OwnedFilter {
  int step, taps;
  std::vector<int32_t> firsts;
  std::vector<float> weights;
};

// For each copy, its filter if it is resampled. An empty list declines the rate.
using RateFilters = std::vector<std::optional<OwnedFilter>>;

// Hands out consecutive, aligned parts of someone else's memory.
class Arena {
 public:
  Arena(uint8_t* memory, int64_t size) : memory_(memory), size_(size) {}
  int64_t used() const { return used_; }
  void* take(int64_t bytes);  // Null if there is no room.

 private:
  uint8_t* memory_;
  int64_t size_, used_ = 0;
};

// For one thread at a time.
class ShardLoop {
 public:
  ShardLoop(const Engine& engine, const ShardSettings& settings)
      : engine_(engine), settings_(settings) {}

  int dim() const { return engine_.dim(); }
  void add_rate(int rate, RateFilters filters) { filters_[rate] = std::move(filters); }

  // Stops after a megabyte or so of output, which is then written while it is still in the cache.
  ShardProgress run(const std::vector<ShardItem>& items, Arena arena);

 private:
  bool open(const ShardItem& item);
  bool read_samples(const ShardItem& item);
  template <class Sample>
  bool read_channel(SampleRange range, int channel, std::vector<Sample>& buffer);
  std::vector<FinishedMatrix> compute_copies(const ShardItem& item, const RateFilters& filters,
                                             Arena& arena);
  Job job_for(const CopyRequest& copy, const std::optional<OwnedFilter>& filter);
  std::optional<FinishedMatrix> compute(Job job, Arena& arena);
  bool compress(FinishedMatrix& matrix, Arena& arena);

  const Engine& engine_;
  const ShardSettings settings_;
  std::map<int, RateFilters> filters_;
  // A long recording stays open from call to call, since opening it means finding all its frames.
  PlainAudio audio_{PlainAudio::Format::kPackets};
  int64_t recording_ = -1;
  bool is_open_ = false;
  // These only grow, so that nothing is cleared or allocated for each utterance.
  std::vector<int16_t> integers_;
  std::vector<float> floats_, mixed_, resampled_, features_;
  Job signal_{};  // Only its samples are set.
};

}  // namespace fastfeat
