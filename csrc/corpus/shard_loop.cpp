#include "corpus/shard_loop.h"

#include <algorithm>
#include <cmath>

#include "matrix/kernels.h"

namespace fastfeat {
namespace {

constexpr int64_t kOutputAtOnce = 1 << 20;
// Longer audio is read in pieces, by Python. This also bounds the time until Ctrl-C is heard.
constexpr int64_t kMostSamples = 1 << 23;
// Kaldi's automatic compression takes a byte a value only for more rows than this.
constexpr int64_t kMostRowsInWords = 8;

int64_t nearest_sample(double seconds, int rate) { return int64_t(seconds * rate + 0.5); }

template <class T>
T* with_room(std::vector<T>& buffer, int64_t size) {
  if (int64_t(buffer.size()) < size) buffer.resize(size);
  return buffer.data();
}

}  // namespace

void* Arena::take(int64_t bytes) {
  constexpr int64_t kAlignment = 64;
  const int64_t padding = -reinterpret_cast<uintptr_t>(memory_ + used_) % kAlignment;
  if (padding + bytes > size_ - used_) return nullptr;
  used_ += padding + bytes;
  return memory_ + used_ - bytes;
}

ShardProgress ShardLoop::run(const std::vector<ShardItem>& items, Arena arena) {
  ShardProgress progress;
  for (const ShardItem& item : items) {
    FinishedItem finished;
    if (open(item)) {
      const auto filters = filters_.find(audio_.rate());
      if (filters == filters_.end()) {
        progress.new_rate = audio_.rate();
        break;
      }
      if (filters->second.size() == item.copies.size() && read_samples(item)) {
        finished.copies = compute_copies(item, filters->second, arena);
        if (audio_.format() != PlainAudio::Format::kPackets) {
          finished.header = FileHeader{audio_.rate(), audio_.channels(), audio_.length()};
        }
      }
    }
    progress.items.push_back(std::move(finished));
    if (arena.used() >= kOutputAtOnce) break;
  }
  return progress;
}

bool ShardLoop::open(const ShardItem& item) {
  if (item.recording != recording_) {
    const char* content = item.content.data();
    recording_ = item.recording;
    is_open_ =
        item.kind == Content::kBytes
            ? audio_.open_memory(reinterpret_cast<const uint8_t*>(content), item.content.size())
            : item.content.find('\0') == item.content.npos && audio_.open_file(content);
    audio_.prefer(settings_.preferred_rate, item.channel == ShardItem::kMixedDown);
  }
  return is_open_ &&
         (item.kind != Content::kFlacPath || audio_.format() == PlainAudio::Format::kFlac);
}

bool ShardLoop::read_samples(const ShardItem& item) {
  const int rate = audio_.rate(), channels = audio_.channels();
  int64_t first = 0, last = audio_.length();
  if (item.start >= 0) {
    const double duration = double(last) / rate, end = item.end < 0 ? duration : item.end;
    if (!(end <= duration && end - item.start >= settings_.shortest_segment)) return false;
    first = nearest_sample(item.start, rate);
    last = std::min(nearest_sample(end, rate), last);
  }
  const int64_t count = last - first;
  const bool has_channel =
      item.channel == ShardItem::kOnlyChannel ? channels == 1 : item.channel < channels;
  if (!has_channel || count <= 0 || count > kMostSamples / channels ||
      count < settings_.shortest_utterance * rate) {
    return false;
  }
  return audio_.is_lossy() ? read_channel({first, last}, item.channel, floats_)
                           : read_channel({first, last}, item.channel, integers_);
}

template <class Sample>
bool ShardLoop::read_channel(SampleRange wanted, int channel, std::vector<Sample>& buffer) {
  const int channels = audio_.channels();
  const bool mixes = channels > 1 && channel == ShardItem::kMixedDown;
  const SampleRange range = mixes ? mix_down_range(wanted, audio_.length(), audio_.rate()) : wanted;
  const int64_t count = std::min(range.last, audio_.length()) - range.first;
  if (count > 2 * kMostSamples / channels) return false;
  Sample* samples = with_room(buffer, count * channels);
  if (!audio_.read(range.first, count, samples)) return false;

  signal_.samples = samples;
  signal_.is_int16 = std::is_same_v<Sample, int16_t> && !mixes;
  signal_.num_samples = wanted.last - wanted.first;
  if (mixes) {
    mix_down(samples, count, channels, audio_.rate(), with_room(mixed_, count));
    signal_.samples = mixed_.data() + (wanted.first - range.first);
  } else if (channels > 1) {
    for (int64_t i = 0; i < count; ++i) samples[i] = samples[i * channels + channel];
  }
  return true;
}

std::vector<FinishedMatrix> ShardLoop::compute_copies(const ShardItem& item,
                                                      const RateFilters& filters, Arena& arena) {
  std::vector<FinishedMatrix> copies;
  for (size_t i = 0; i < filters.size(); ++i) {
    std::optional<FinishedMatrix> matrix = compute(job_for(item.copies[i], filters[i]), arena);
    if (!matrix) return {};
    matrix->seconds = float(double(float(signal_.num_samples)) / audio_.rate());
    copies.push_back(*matrix);
  }
  return copies;
}

// Resamples if there is a filter. The job has no samples if there would be too many.
Job ShardLoop::job_for(const CopyRequest& copy, const std::optional<OwnedFilter>& owned) {
  Job job = signal_;
  job.seed = copy.seed;
  job.scale = copy.scale;
  if (!owned) return job;

  const Filter filter{int(owned->firsts.size()), owned->step, owned->taps, owned->firsts.data(),
                      owned->weights.data()};
  const int64_t size = (job.num_samples * filter.phases + filter.step - 1) / filter.step;
  if (size > kMostSamples) return Job{};
  float* resampled = with_room(resampled_, size);
  const MatrixKernels& kernels = matrix_kernels();
  kernels.resample(filter, {job.samples, job.is_int16, 0, job.num_samples, resampled, 0, size},
                   AlignedBytes(kernels.resample_scratch_bytes(filter)).get());
  job.samples = resampled;
  job.is_int16 = false;
  job.num_samples = size;
  return job;
}

std::optional<FinishedMatrix> ShardLoop::compute(Job job, Arena& arena) {
  const int64_t frames = (job.num_samples + settings_.slack) / settings_.shift;
  if (!job.samples || frames <= 0 || frames > kMostSamples / dim()) return {};
  const int64_t values = frames * dim();
  job.out = settings_.compress ? with_room(features_, values)
                               : static_cast<float*>(arena.take(values * sizeof(float)));
  job.start = settings_.offset;
  job.num_frames = frames;
  job.frame_stride = dim();
  job.column_stride = 1;
  if (!job.out || !engine_.run({job}, settings_.threads)) return {};

  FinishedMatrix matrix{frames, 0, job.out, {}, nullptr};
  if (settings_.compress && !compress(matrix, arena)) return {};
  if (!settings_.stats) return matrix;

  const MatrixKernels& kernels = matrix_kernels();
  if (matrix.layout) {  // The statistics are of the values that a reader will get.
    kernels.decompress(*matrix.layout, static_cast<const uint8_t*>(matrix.values), job.out,
                       AlignedBytes(kDecompressScratchBytes).get());
  }
  const int64_t count = 2 * (dim() + 1);
  auto* stats = static_cast<double*>(arena.take(count * sizeof(double)));
  if (!stats) return {};
  std::fill_n(stats, count, 0.0);
  kernels.add_cmvn_stats({job.out, frames, dim()}, nullptr, stats);
  matrix.stats = stats;
  return matrix;
}

bool ShardLoop::compress(FinishedMatrix& matrix, Arena& arena) {
  const MatrixKernels& kernels = matrix_kernels();
  const auto* features = static_cast<const float*>(matrix.values);
  float low, high;
  if (!kernels.find_extremes(features, matrix.frames * dim(), &low, &high)) return false;
  // Kaldi has rules of its own for a signed zero and for an empty range.
  if (low == 0 || low == high || !std::isfinite(high - low)) return false;
  const Packing packing =
      matrix.frames > kMostRowsInWords ? Packing::kColumnBytes : Packing::kWords;
  const CompressedLayout layout{packing, low, high - low, matrix.frames, dim()};
  auto* packed = static_cast<uint8_t*>(arena.take(compressed_bytes(layout)));
  if (!packed) return false;
  kernels.compress(layout, features, packed, AlignedBytes(compress_scratch_bytes(layout)).get());
  matrix.values = packed;
  matrix.layout = layout;
  return true;
}

}  // namespace fastfeat
