#include "mp3/index.h"

#include <string>

#include "audio/tags.h"
#include "mp3/encoder_header.h"

namespace fastfeat::mp3 {
namespace {

constexpr int kFramesThatConvince = 4;  // A sync word alone is common in any data.
constexpr int kLargestFrame = 5761;     // Free format at 640 kbit/s and 8 kHz.
constexpr int64_t kMostLeadingJunk = 1 << 16, kMostTrailingJunk = 1 << 11;
constexpr int kMostDamagedPlaces = 1000;

// Frames of one sound that follow one another without a gap.
struct Run {
  Sound sound;
  int64_t start, end;
  std::optional<EncoderHeader> encoder;
  std::vector<Frame> frames;
  bool is_cut = false;
  bool follows_tags = false;
  int64_t junk_after = 0;  // In bytes, where it is damage.
};

class Walker {
 public:
  Walker(ByteSource& source, ReadAhead& bytes, int64_t end)
      : source_(source), bytes_(bytes), end_(end) {
    bytes.attach(source);
  }

  // The first offset below `limit` at which a run starts, or `limit`.
  int64_t find_run(int64_t offset, int64_t limit) {
    if (starts_run(offset, true) || starts_free_format(offset)) return offset;
    while (++offset < limit) {
      const ByteSpan span = ahead(offset);
      const int64_t count = std::min(span.size, limit - offset);
      offset += std::find(span.data, span.data + count, 0xff) - span.data;
      if (offset < limit && starts_run(offset, false)) return offset;
    }
    return limit;
  }

  // Follows at most `most_frames` of audio.
  Run follow_run(int64_t start, size_t most_frames = SIZE_MAX) {
    Run run{{}, start, start, {}, {}};
    Header header;
    while (const int size = frame_at(run.end, header)) {
      const bool is_first = run.end == start;
      if (is_first) run.sound = header.sound;
      if (!(header.sound == run.sound) || run.frames.size() == most_frames) return run;
      if ((run.is_cut = size > end_ - run.end)) return run;
      const auto encoder = read_encoder_header(run.sound, bytes_.at(run.end, size).data, size);
      if (encoder && !is_first) return run;
      if (encoder) run.encoder = encoder;
      if (!encoder) run.frames.push_back({run.end, size});
      run.end += size;
    }
    run.is_cut = run.end < end_ && end_ - run.end < kHeaderBytes && *ahead(run.end).data == 0xff;
    return run;
  }

  bool is_blank_from(int64_t offset) {
    while (offset < end_) {
      const ByteSpan span = ahead(offset);
      const int64_t count = std::min(span.size, end_ - offset);
      if (std::count(span.data, span.data + count, 0) < count) return false;
      offset += count;
    }
    return true;
  }

 private:
  // Enough to judge whether a run starts here, so that a search never has to go back for bytes.
  ByteSpan ahead(int64_t offset) { return bytes_.at(offset, kFramesThatConvince * kLargestFrame); }

  // The size of the frame that starts here, or 0.
  int frame_at(int64_t offset, Header& header) {
    if (end_ - offset < kHeaderBytes) return 0;
    if (!parse_header(bytes_.at(offset, kHeaderBytes).data, header)) return 0;
    const bool has_size = header.bit_rate || (free_size_ && header.sound.layer == 3);
    const int size = has_size ? header.frame_bytes(free_size_) : 0;
    return size >= header.main_data_offset() || header.sound.layer != 3 ? size : 0;
  }

  // Where audio is expected, fewer frames will do if the file ends with them.
  bool starts_run(int64_t offset, bool is_expected) {
    ahead(offset);
    Header first{}, header;
    for (int count = 0; count < kFramesThatConvince; ++count) {
      const int size = frame_at(offset, header);
      if (count == 0 && size) first = header;
      if (!size || !(header.sound == first.sound)) {
        return is_expected && count > 0 && after_tags(source_, offset, end_) >= end_;
      }
      offset += size;
    }
    return true;
  }

  // Tries each distance to a like header as the size of the frames. Periodic data could pass for
  // that, so it is tried only where audio is expected.
  bool starts_free_format(int64_t offset) {
    const ByteSpan span = ahead(offset);
    Header first;
    if (span.size < kHeaderBytes || !parse_header(span.data, first)) return false;
    if (first.bit_rate || first.sound.layer != 3) return false;
    const int known_size = free_size_;
    const int64_t furthest = std::min<int64_t>(kLargestFrame, span.size - kHeaderBytes);
    for (int size = first.main_data_offset() + 1; size <= furthest; ++size) {
      free_size_ = size - first.is_padded;
      const uint8_t* next = ahead(offset).data + size;
      if (next[0] == 0xff && next[2] >> 4 == 0 && starts_run(offset, true)) return true;
    }
    free_size_ = known_size;
    return false;
  }

  ByteSource& source_;
  ReadAhead& bytes_;
  const int64_t end_;
  int free_size_ = 0;
};

std::vector<Run> find_runs(ByteSource& source, ReadAhead& bytes, Index& index) {
  const int64_t end = before_last_tags(source);
  Walker walker(source, bytes, end);
  std::vector<Run> runs;
  int damaged_places = 0;
  for (int64_t offset = 0, expected; (expected = after_tags(source, offset, end)) < end;) {
    const int64_t start = walker.find_run(expected, end), junk = start - expected;
    // Tags are often followed by padding. So is a file that states its length; without that,
    // zeros may be the part of a download that never came.
    const bool is_damage =
        !runs.empty() && expected == offset && junk > (start < end ? 0 : kMostTrailingJunk) &&
        !(runs.back().encoder && runs.back().encoder->frames && walker.is_blank_from(offset));
    if (is_damage) {
      runs.back().junk_after = junk;
      if (!index.damaged_at) index.damaged_at = offset;
      if (++damaged_places > kMostDamagedPlaces) {
        throw BadAudio("The MP3 is damaged throughout, from byte " +
                       std::to_string(*index.damaged_at) + ".");
      }
    }
    if (start == end) break;
    Run& run = runs.emplace_back(walker.follow_run(start));
    run.follows_tags = expected > offset;
    if ((index.is_cut = run.is_cut)) break;
    offset = run.end;
  }
  return runs;
}

// The standard lets a stream change its channels. Other layers go to a library, run by run.
bool continues(const Run& before, const Run& run) {
  return run.sound.layer == 3 && before.sound.layer == 3 && run.sound.rate == before.sound.rate &&
         !run.encoder && !run.follows_tags;
}

// Joins the runs' frames, with lost ones in each gap so that what follows keeps its time.
std::vector<Frame> join_frames(Run* first, Run* last) {
  if (first == last) return std::move(first->frames);
  int64_t found = 0, bytes = 0, junk = 0;
  for (const Run* run = first; run <= last; ++run) {
    found += run->frames.size();
    bytes += run->end - run->start;
    if (run < last) junk += run->junk_after;
  }
  // The encoder's count says how many are lost, unless the end is missing too. Otherwise the junk
  // has taken the place of frames of the usual size.
  const int64_t missing = (first->encoder ? first->encoder->frames : 0) - found;
  const bool is_counted = missing >= 0 && missing <= found && !last->is_cut && !last->junk_after;
  const double lost = is_counted ? missing : double(junk) * found / bytes;

  std::vector<Frame> frames;
  int64_t junk_so_far = 0, lost_so_far = 0;
  for (const Run* run = first; run <= last; ++run) {
    frames.insert(frames.end(), run->frames.begin(), run->frames.end());
    if (run == last || !run->junk_after) continue;
    junk_so_far += run->junk_after;
    for (; lost_so_far + 0.5 < lost * junk_so_far / junk; ++lost_so_far) {
      frames.push_back({run->end, 0});
    }
  }
  return frames;
}

int64_t stated_length(const EncoderHeader& encoder, const Sound& sound) {
  return encoder.frames * sound.frame_samples() - encoder.delay - encoder.padding;
}

void add_part(Run* first, Run* last, std::vector<Track>& tracks) {
  Sound sound = first->sound;
  for (const Run* run = first; run <= last; ++run) {
    sound.channels = std::max(sound.channels, run->sound.channels);
  }
  const EncoderHeader encoder = first->encoder.value_or(EncoderHeader{});
  Part part{join_frames(first, last), encoder.delay, 0, 0};
  const int64_t frames = part.frames.size();
  part.length = frames * sound.frame_samples() - encoder.delay;
  // Encoders differ by one in what they count. Many more frames come from another file.
  if (encoder.frames && frames <= encoder.frames + 1) {
    part.length = std::min(part.length, stated_length(encoder, sound));
  }
  part.length = std::max<int64_t>(part.length, 0);
  const bool is_short = frames + 1 < encoder.frames;

  if (sound.layer != 3 && frames == 1) return;  // libsndfile cannot open a lone frame.
  if (tracks.empty() || !(tracks.back().sound == sound) || sound.layer != 3) {
    if (!part.length) return;
    tracks.push_back({sound, {}, 0, 0});
  }
  Track& track = tracks.back();
  part.position = track.length;
  track.length += part.length;
  track.promised += std::max(part.length, is_short ? stated_length(encoder, sound) : 0);
  if (part.length) track.parts.push_back(std::move(part));
}

}  // namespace

bool starts_with_frames(ByteSource& source, ReadAhead& bytes) {
  const int64_t start = after_tags(source, 0, source.size());
  return Walker(source, bytes, source.size()).find_run(start, start + 1) == start;
}

bool has_frames(ByteSource& source) {
  ReadAhead bytes;
  const int64_t limit = std::min(source.size(), kMostLeadingJunk);
  return Walker(source, bytes, source.size()).find_run(0, limit) < limit;
}

Index find_frames(ByteSource& source, ReadAhead& bytes) {
  Index index;
  std::vector<Run> runs = find_runs(source, bytes, index);
  for (size_t first = 0, last; first < runs.size(); first = last + 1) {
    for (last = first; last + 1 < runs.size() && continues(runs[last], runs[last + 1]);) ++last;
    add_part(&runs[first], &runs[last], index.tracks);
  }
  if (index.tracks.empty()) {
    throw BadAudio("The MP3 is cut short or damaged: it has no run of whole frames.");
  }
  return index;
}

std::optional<Track> stated_track(ByteSource& source) {
  const int64_t end = before_last_tags(source);
  ReadAhead bytes;
  Walker walker(source, bytes, end);
  const int64_t start = after_tags(source, 0, end);
  if (walker.find_run(start, start + 1) != start) return {};
  const Run run = walker.follow_run(start, 1);
  if (!run.encoder || run.encoder->bytes != end - start) return {};
  const int64_t length = stated_length(*run.encoder, run.sound);
  if (length <= 0 || run.encoder->frames * run.sound.side_info_bytes() > end) return {};
  const int64_t near_end = std::max(end - 2 * kFramesThatConvince * kLargestFrame, start);
  const int64_t last_start = walker.find_run(near_end, end);
  if (last_start == end || walker.follow_run(last_start).end != end) return {};
  return Track{run.sound, {}, length, length};
}

}  // namespace fastfeat::mp3
