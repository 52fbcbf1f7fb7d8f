#include <cmath>
#include <optional>
#include <string_view>

#include "audio/containers.h"

namespace fastfeat {
namespace {

constexpr int kMostBoxes = 100000;
constexpr int64_t kLargestTable = 1 << 28;

struct Unusual {};

// Takes big-endian numbers from the front of some bytes.
class Fields {
 public:
  explicit Fields(Bytes bytes) : bytes_(std::move(bytes)) {}

  int64_t take(int count) {
    uint64_t value = 0;
    for (const uint8_t* byte = skip(count); count--;) value = value << 8 | *byte++;
    return int64_t(value);
  }

  const uint8_t* skip(int64_t count) {
    if (count > int64_t(bytes_.size()) - next_) throw Unusual();
    return bytes_.data() + (next_ += count) - count;
  }

  // Of times, in a box that starts with its version.
  int take_width() { return take(4) >> 24 ? 8 : 4; }

  bool holds(std::string_view text) const {
    return std::search(bytes_.begin(), bytes_.end(), text.begin(), text.end()) != bytes_.end();
  }

 private:
  Bytes bytes_;
  int64_t next_ = 0;
};

struct Box {
  std::string name;
  int64_t start, end;  // Of its content.
};

// When a track starts, and how much of its samples it skips and plays.
struct Edit {
  int64_t wait = 0, skip = 0,
          length = 0;  // `skip` is in the track's ticks, the others the movie's.
  bool is_simple = true;
};

class Mp4Reader {
 public:
  explicit Mp4Reader(ByteSource& source) : size_(source.size()) { bytes_.attach(source); }

  Track read() {
    track_.end = size_;
    std::optional<Box> movie;
    try {
      for (const Box& box : boxes_in({"", 0, size_})) {
        if (box.name == "ftyp" && movie) {
          track_.end = box.start - 8;
          break;
        }
        if (box.name == "moov") movie = box;
        track_.is_cut |= box.name == "mdat" && box.end > size_;
      }
      if (movie) read_movie(*movie);
    } catch (const Unusual&) {
      track_.codec = CodecKind::kOther;
    }
    return std::move(track_);
  }

 private:
  Fields fields(int64_t start, int64_t end) {
    if (start > end || end > size_ || end - start > kLargestTable) throw Unusual();
    const uint8_t* data = bytes_.at(start, end - start).data;
    return Fields({data, data + (end - start)});
  }

  Fields fields(const Box& box) { return fields(box.start, box.end); }

  // The last may reach beyond its parent.
  std::vector<Box> boxes_in(const Box& parent) {
    std::vector<Box> boxes;
    const int64_t end = std::min(parent.end, size_);
    for (int64_t offset = parent.start; end - offset >= 8; offset = boxes.back().end) {
      Fields header = fields(offset, std::min(offset + 16, end));
      int64_t size = header.take(4), header_size = 8;
      const std::string name(reinterpret_cast<const char*>(header.skip(4)), 4);
      if (size == 1) size = header.take(8), header_size = 16;
      if (size == 0) size = end - offset;
      if (size < header_size || size > kLatestTime) break;
      if (++boxes_seen_ > kMostBoxes) throw Unusual();
      boxes.push_back({name, offset + header_size, offset + size});
    }
    return boxes;
  }

  std::optional<Box> find(const Box& parent, std::string_view name) {
    for (const Box& box : boxes_in(parent)) {
      if (box.name == name) return box;
    }
    return {};
  }

  Box inside(const Box& parent, std::string_view name) {
    if (const std::optional<Box> box = find(parent, name)) return *box;
    throw Unusual();
  }

  double ticks_in_a_second(const Box& header) {
    Fields values = fields(header);
    values.skip(2 * values.take_width());
    if (const int64_t ticks = values.take(4)) return double(ticks);
    throw Unusual();
  }

  int64_t in_samples(double seconds) const {
    if (!(std::abs(seconds) < 1e9)) throw Unusual();
    return std::llround(seconds * track_.rate);
  }

  Edit read_edit(const Box& track) {
    Edit edit;
    const std::optional<Box> edits = find(track, "edts");
    if (!edits) return edit;
    Fields list = fields(inside(*edits, "elst"));
    const int width = list.take_width();
    for (int64_t count = list.take(4); count--;) {
      const int64_t length = list.take(width), skip = list.take(width), speed = list.take(4);
      const bool is_empty = skip == -1 || (width == 4 && skip == UINT32_MAX);
      if (is_empty && !edit.wait && !edit.length) {
        edit.wait = length;
      } else {
        edit = {edit.wait, skip, length, count == 0 && speed == 1 << 16 && skip >= 0};
        break;
      }
    }
    return edit;
  }

  void read_movie(const Box& movie) {
    // Fragments, and the tag in which iTunes states the codec's delay, are FFmpeg's to read.
    const std::optional<Box> tags = find(movie, "udta");
    if (find(movie, "mvex") || (tags && fields(*tags).holds("iTunSMPB"))) throw Unusual();
    std::optional<Box> chosen;
    bool is_default = false;
    int64_t first_start = INT64_MAX;
    for (const Box& box : boxes_in(movie)) {
      if (box.name != "trak") continue;
      const Box handler = inside(inside(box, "mdia"), "hdlr");
      const Fields kind = fields(handler.start + 8, handler.start + 12);
      if (!kind.holds("soun") && !kind.holds("vide")) continue;
      first_start = std::min(first_start, read_edit(box).wait);
      const bool is_enabled = fields(inside(box, "tkhd")).take(4) & 1;
      if (kind.holds("soun") && (!chosen || (is_enabled && !is_default))) {
        chosen = box;
        is_default = is_enabled;
      }
    }
    if (!chosen) throw Unusual();

    const Box media = inside(*chosen, "mdia"), tables = inside(inside(media, "minf"), "stbl");
    const double movie_ticks = ticks_in_a_second(inside(movie, "mvhd"));
    const double ticks = ticks_in_a_second(inside(media, "mdhd"));
    read_setup(inside(tables, "stsd"));
    read_packets(tables);
    const int64_t end = read_times(fields(inside(tables, "stts")), ticks);
    const Edit edit = read_edit(*chosen);
    track_.delay = in_samples(double(edit.skip) / ticks);
    track_.lead = in_samples((double(edit.wait) - double(first_start)) / movie_ticks);
    const int64_t played = in_samples(double(edit.length) / movie_ticks);
    // Some writers state the end only here, in ticks that may be coarser than a sample.
    const int64_t unplayed = played ? end - track_.delay - played : 0;
    if (unplayed > in_samples(1 / movie_ticks)) track_.padding += unplayed;
    if (!edit.is_simple || unplayed > 2 * kAacFrame || track_.delay > 4 * kAacFrame)
      throw Unusual();
  }

  // The codec's settings lie three descriptors deep (ISO/IEC 14496-1 and 14496-3).
  void read_setup(const Box& descriptions) {
    const std::vector<Box> entries = boxes_in({"", descriptions.start + 8, descriptions.end});
    if (entries.size() != 1 || entries[0].name != "mp4a") throw Unusual();
    Fields stream = fields(inside({"", entries[0].start + 28, entries[0].end}, "esds"));
    const auto enter = [&stream](int tag) {
      if (stream.take(1) != tag) throw Unusual();
      int64_t size = 0;
      for (int64_t i = 0, part = 0x80; i < 4 && part & 0x80; ++i) {
        size = size << 7 | ((part = stream.take(1)) & 0x7f);
      }
      return size;
    };
    constexpr int kMpeg4Audio = 0x40;
    stream.skip(4);
    enter(3);
    if (stream.take(3) & 0xe0 || !enter(4) || stream.take(1) != kMpeg4Audio) throw Unusual();
    stream.skip(12);
    const int64_t size = enter(5);
    const uint8_t* setup = stream.skip(size);
    track_.setup.assign(setup, setup + size);

    constexpr int kRates[] = {96000, 88200, 64000, 48000, 44100, 32000,
                              24000, 22050, 16000, 12000, 11025, 8000};
    constexpr int kLowComplexity = 2;
    const int64_t bits = Fields(track_.setup).take(2), rate = bits >> 7 & 15,
                  channels = bits >> 3 & 15;
    if (bits >> 11 != kLowComplexity || rate >= 12 || channels < 1 || channels > 2 || bits & 7) {
      throw Unusual();
    }
    track_.codec = CodecKind::kAac;
    track_.rate = kRates[rate];
    track_.channels = int(channels);
  }

  // Packets lie in chunks, and runs of chunks have the same number of them.
  void read_packets(const Box& tables) {
    const std::optional<Box> narrow = find(tables, "stco");
    Fields offsets = fields(narrow ? *narrow : inside(tables, "co64"));
    Fields sizes = fields(inside(tables, "stsz")), runs = fields(inside(tables, "stsc"));
    for (Fields* table : {&offsets, &sizes, &runs}) table->skip(4);
    if (sizes.take(4)) throw Unusual();  // All have one size.
    offsets.skip(4);
    int64_t packets_left = sizes.take(4), runs_left = runs.take(4), in_a_chunk = 0;
    int64_t next_run = runs_left ? runs.take(4) : 0;
    for (int64_t chunk = 1; packets_left > 0; ++chunk) {
      if (chunk == next_run) {
        in_a_chunk = runs.take(8) >> 32 & UINT32_MAX;
        next_run = --runs_left ? runs.take(4) : 0;
      }
      int64_t offset = offsets.take(narrow ? 4 : 8);
      for (int64_t i = 0; i < in_a_chunk && packets_left > 0; ++i, --packets_left) {
        const int64_t size = sizes.take(4);
        if (!size || offset < 0) throw Unusual();
        if (offset > track_.end - size) {
          track_.is_cut = true;
          return;
        }
        const uint8_t unused[2] = {};
        track_.add_packet(offset, size, unused);
        offset += size;
      }
    }
  }

  // Returns the time at which the last packet ends.
  int64_t read_times(Fields runs, double ticks) {
    const int64_t packets = int64_t(track_.packets.size());
    double time = 0;
    runs.skip(4);
    for (int64_t left = runs.take(4), packet = 0; left-- && packet < packets;) {
      const int64_t count = std::min(runs.take(4), packets - packet);
      const double step = double(runs.take(4)) / ticks;
      for (int64_t i = 0; i < count; ++i) {
        track_.stamps.push_back({packet++, in_samples(time + double(i) * step)});
      }
      time += double(count) * step;
      if (count) track_.padding = std::max<int64_t>(kAacFrame - in_samples(step), 0) % kAacFrame;
    }
    return track_.is_cut ? 0 : in_samples(time);
  }

  int64_t size_;
  ReadAhead bytes_;
  Track track_;
  int boxes_seen_ = 0;
};

}  // namespace

Track read_mp4(ByteSource& source) { return Mp4Reader(source).read(); }

}  // namespace fastfeat
