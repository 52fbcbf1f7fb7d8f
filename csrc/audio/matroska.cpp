#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "audio/containers.h"

namespace fastfeat {
namespace {

enum Id : uint32_t {
  kFileHeader = 0x1a45dfa3,
  kSegment = 0x18538067,
  kInfo = 0x1549a966,
  kTimestampScale = 0x2ad7b1,
  kTracks = 0x1654ae6b,
  kTrackEntry = 0xae,
  kTrackNumber = 0xd7,
  kTrackType = 0x83,
  kFlagDefault = 0x88,
  kCodecId = 0x86,
  kCodecPrivate = 0x63a2,
  kContentEncodings = 0x6d80,
  kCluster = 0x1f43b675,
  kTimestamp = 0xe7,
  kSimpleBlock = 0xa3,
  kBlockGroup = 0xa0,
  kBlock = 0xa1,
  kDiscardPadding = 0x75a2,
};
enum Lacing { kNone, kXiph, kFixed, kEbml };
constexpr uint64_t kVideo = 1, kAudio = 2;
constexpr int64_t kUnknownSize = -1, kLargestSetup = 1 << 20, kLargestBlock = 1 << 24;
constexpr size_t kMostTracks = 256;

// FFmpeg can find its way past damage.
struct Damaged {};
struct CutShort {};

struct TrackEntry {
  uint64_t number = 0, type = 0;
  bool is_default = true, is_encoded = false;
  CodecKind codec = CodecKind::kOther;
  Bytes setup;
};

class MatroskaReader {
 public:
  explicit MatroskaReader(ByteSource& source) : end_(source.size()) { bytes_.attach(source); }

  Track read() {
    try {
      while (offset_ < end_) read_element();
    } catch (const CutShort&) {
      track_.is_cut = true;
    } catch (const Damaged&) {
      track_.codec = CodecKind::kOther;
    }
    track_.end = end_;
    if (picture_start_ && !track_.stamps.empty())
      track_.lead = track_.stamps[0].time - *picture_start_;
    return std::move(track_);
  }

 private:
  uint8_t read_byte() {
    if (offset_ >= bytes_.size()) throw CutShort();
    return *bytes_.at(offset_++, 1).data;
  }

  uint64_t read_unsigned(int64_t size) {
    if (size > 8) throw Damaged();
    uint64_t value = 0;
    while (size--) value = value << 8 | read_byte();
    return value;
  }

  // Its leading zeros give its width, and the one after them is a marker.
  struct Number {
    uint64_t marked, marker;
    int64_t value() const { return int64_t(marked - marker); }
    bool is_all_ones() const { return marked + 1 == 2 * marker; }
  };

  Number read_number() {
    const uint64_t first = read_byte();
    if (!first) throw Damaged();
    const int more = __builtin_clzll(first) - 56;
    return {first << 8 * more | read_unsigned(more), uint64_t(1) << 7 * (more + 1)};
  }

  Bytes read_bytes(int64_t size) {
    if (size > kLargestSetup) throw Damaged();
    const uint8_t* data = bytes_.at(offset_, size).data;
    return {data, data + size};
  }

  int64_t in_samples(double nanoseconds) const {
    const double samples = nanoseconds * 1e-9 * track_.clock_rate();
    if (!(std::abs(samples) < 1e15)) throw Damaged();
    return std::llround(samples);
  }

  // Elements that hold others are simply entered, since a live stream does not state their sizes.
  void read_element() {
    const int64_t start = offset_;
    const uint64_t id = read_number().marked;
    if (id == kFileHeader && start > 0) {
      end_ = start;
      return;
    }
    const Number stated = read_number();
    const int64_t size = stated.is_all_ones() ? kUnknownSize : stated.value();
    const int64_t end = offset_ + size;
    track_.is_cut |= end > bytes_.size();
    switch (id) {
      case kSegment:
        if (size > 0) end_ = std::min(end_, end);
        return;
      case kTrackEntry:
        if (entries_.size() == kMostTracks) throw Damaged();
        entries_.emplace_back();
        return;
      case kCluster:
        cluster_end_ = size == kUnknownSize ? 0 : end;
        if (!chosen_.number && !choose_track()) offset_ = end_;
        return;
      case kInfo:
      case kTracks:
      case kBlockGroup:
        return;
    }
    if (size == kUnknownSize || (start < cluster_end_ && end > cluster_end_)) throw Damaged();
    if (end > bytes_.size()) throw CutShort();
    read_value(id, size);
    offset_ = end;
  }

  void read_value(uint64_t id, int64_t size) {
    if (id == kSimpleBlock || id == kBlock) return read_block(offset_ + size);
    if (id == kTimestamp) cluster_time_ = double(read_unsigned(size));
    if (id == kTimestampScale) tick_ = double(read_unsigned(size));
    if (id == kDiscardPadding && is_in_own_block_) {
      const double padding = double(read_unsigned(size));
      track_.padding = padding < 1e9 ? in_samples(padding) : 0;
    }
    if (entries_.empty() || chosen_.number) return;
    TrackEntry& entry = entries_.back();
    if (id == kTrackNumber) entry.number = read_unsigned(size);
    if (id == kTrackType) entry.type = read_unsigned(size);
    if (id == kFlagDefault) entry.is_default = read_unsigned(size);
    if (id == kCodecPrivate) entry.setup = read_bytes(size);
    if (id == kContentEncodings) entry.is_encoded = true;
    if (id == kCodecId) {
      const Bytes name = read_bytes(size);
      const std::string codec(name.begin(), std::find(name.begin(), name.end(), 0));
      if (codec == "A_OPUS") entry.codec = CodecKind::kOpus;
      if (codec == "A_VORBIS") entry.codec = CodecKind::kVorbis;
    }
  }

  // The one that a player takes: the first that is marked as a default, or else the first.
  bool choose_track() {
    for (const TrackEntry& entry : entries_) {
      const bool is_better = !chosen_.number || (entry.is_default && !chosen_.is_default);
      if (entry.type == kAudio && is_better) chosen_ = entry;
    }
    if (!chosen_.number || chosen_.is_encoded || chosen_.codec == CodecKind::kOther) return false;
    track_.codec = chosen_.codec;
    track_.setup = chosen_.setup;
    track_.read_setup();
    return true;
  }

  void read_block(int64_t end) {
    if (!chosen_.number) throw Damaged();
    const uint64_t number = read_number().value();
    is_in_own_block_ = number == chosen_.number;
    const auto is_picture = [number](const TrackEntry& entry) {
      return entry.number == number && entry.type == kVideo;
    };
    if (!is_in_own_block_ &&
        (picture_start_ || std::none_of(entries_.begin(), entries_.end(), is_picture))) {
      return;
    }
    const int64_t time = in_samples((cluster_time_ + int16_t(read_unsigned(2))) * tick_);
    if (!is_in_own_block_) {
      picture_start_ = time;
      return;
    }
    if (end - offset_ > kLargestBlock) throw Damaged();
    const int64_t first = int64_t(track_.packets.size());
    read_packets(Lacing(read_byte() >> 1 & 3), end);
    if (int64_t(track_.packets.size()) > first) track_.stamps.push_back({first, time});
    track_.padding = 0;
  }

  // A block may lace several packets together. It states the sizes of all but the last.
  void read_packets(Lacing lacing, int64_t end) {
    sizes_.assign(lacing == kNone ? 0 : read_byte(), 0);
    for (size_t i = 0; i < sizes_.size(); ++i) {
      if (lacing == kFixed) {
        sizes_[i] = (end - offset_) / int64_t(sizes_.size() + 1);
      } else if (lacing == kXiph) {
        for (int part = 255; part == 255;) sizes_[i] += part = read_byte();
      } else {  // The first as it is, and the others as signed differences.
        const Number number = read_number();
        sizes_[i] = number.value() + (i ? sizes_[i - 1] - int64_t(number.marker / 2 - 1) : 0);
      }
      if (sizes_[i] < 0 || sizes_[i] > kLargestBlock) throw Damaged();
    }
    sizes_.push_back(std::accumulate(sizes_.begin(), sizes_.end(), end - offset_, std::minus()));
    if (sizes_.back() < 0) throw Damaged();
    for (const int64_t size : sizes_) {
      track_.add_packet(offset_, size, bytes_.at(offset_, 2).data);
      offset_ += size;
    }
  }

  ReadAhead bytes_;
  int64_t offset_ = 0, end_, cluster_end_ = 0;
  Track track_;
  std::vector<TrackEntry> entries_;
  TrackEntry chosen_;
  double tick_ = 1e6, cluster_time_ = 0;  // A tick is in nanoseconds.
  std::optional<int64_t> picture_start_;
  bool is_in_own_block_ = false;
  std::vector<int64_t> sizes_;
};

}  // namespace

Track read_matroska(ByteSource& source) { return MatroskaReader(source).read(); }

}  // namespace fastfeat
