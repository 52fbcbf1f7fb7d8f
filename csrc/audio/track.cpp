#include "audio/track.h"

#include <numeric>

namespace fastfeat {
namespace {

constexpr int64_t kLargestPacket = 1 << 24;
constexpr int kOpusHeadBytes = 19, kVorbisHeadBytes = 30;

// How far the clock is ahead of the samples so far, at the start of a packet.
struct Reading {
  int64_t packet, ahead;
};

// `ends` counts the samples up to the end of each packet.
std::vector<Reading> read_clock(const Track& track, const std::vector<int64_t>& ends) {
  std::vector<Reading> readings;
  readings.reserve(track.stamps.size());
  int64_t page_start = 0;
  for (const Stamp& stamp : track.stamps) {
    const int64_t before = stamp.packet ? ends[stamp.packet - 1] : 0;
    if (track.is_ogg) {
      readings.push_back({page_start, stamp.time - ends[stamp.packet]});
      page_start = stamp.packet + 1;
    } else if (ends[stamp.packet] > before) {
      readings.push_back({stamp.packet, stamp.time - before});
    }
  }
  return readings;
}

// A stamp that is merely late is followed by others that are on time. A loss stays.
// Readings from `count` on have no say.
int64_t lasting_advance(const std::vector<Reading>& readings, size_t count, size_t index,
                        int64_t floor) {
  constexpr size_t kLookahead = 16;
  int64_t least = readings[index].ahead;
  for (size_t i = index + 1; i < std::min(index + kLookahead, count); ++i) {
    least = std::min(least, readings[i].ahead);
  }
  return least - floor;
}

}  // namespace

void Track::add_packet(int64_t offset, int64_t size, const uint8_t* head) {
  if (size > kLargestPacket) throw BadAudio("The audio is damaged: a packet is over 16 MiB.");
  if (size) packets.push_back({offset, int32_t(size), 0, {head[0], size > 1 ? head[1] : head[0]}});
}

void Track::read_setup() {
  if (codec == CodecKind::kOpus && setup.size() >= kOpusHeadBytes) {
    channels = setup[9];
    delay = int64_t(read_little_endian(&setup[10], 2));
    rate = int(std::min<uint64_t>(read_little_endian(&setup[12], 4), 48000));
  } else if (codec == CodecKind::kVorbis) {
    const std::string mark = "\1vorbis";
    const auto head = std::search(setup.begin(), setup.end(), mark.begin(), mark.end());
    if (setup.end() - head >= kVorbisHeadBytes) {
      rate = int(read_little_endian(&head[12], 4) & INT32_MAX);
      channels = rate ? head[11] : 0;
    }
  }
  if (!channels) throw BadAudio("The audio is damaged: its codec's header is not whole.");
}

void check_silence(double silent_seconds, double sound_seconds) {
  if (silent_seconds <= 3600 + 10 * sound_seconds) return;
  throw BadAudio(
      "The audio's clock leaps, so it is probably damaged: filling its gaps would take more "
      "silence than an hour plus ten times its sound.");
}

Timeline lay_out(const Track& track, const std::vector<int32_t>& durations) {
  std::vector<int64_t> ends(durations.begin(), durations.end());
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  const std::vector<Reading> readings = read_clock(track, ends);
  const int64_t rate = track.clock_rate(), tolerance = rate / 100;
  const int64_t total = ends.empty() ? 0 : ends.back();

  Timeline timeline;
  timeline.first = track.delay;
  // Silence is a whole number of samples at every rate that Opus decodes to.
  const int64_t unit = track.codec == CodecKind::kOpus ? 12 : 1;
  int64_t silence = track.lead > tolerance ? track.lead / unit * unit : 0;
  // What `ahead` is while nothing is missing. A recording of a broadcast does not start at 0.
  int64_t floor = readings.empty() ? 0 : readings[0].ahead;
  int64_t padding = track.padding;
  if (track.is_ogg && !readings.empty()) {
    const size_t count = readings.size();
    if (track.lost_page && track.lost_page <= track.packets[0].offset) floor = 0;
    if (!track.is_cut)
      padding = (count > 1 ? readings[count - 2].ahead : 0) - readings.back().ahead;
    // Vorbis has its delay in its first stamp.
    if (track.codec == CodecKind::kVorbis && count > 1)
      timeline.first = std::max(-floor, track.delay);
  }

  timeline.starts = std::move(ends);
  // The last stamp in Ogg is early by the padding.
  const size_t trusted = readings.size() - (track.is_ogg && !readings.empty());
  size_t next = 0;
  for (size_t i = 0; i < durations.size(); ++i) {
    for (; next < readings.size() && readings[next].packet == int64_t(i); ++next) {
      const int64_t ahead = readings[next].ahead;
      if (ahead < floor - rate) floor = ahead;  // The clock was set back.
      const int64_t size = ahead > floor + tolerance
                               ? lasting_advance(readings, trusted, next, floor) / unit * unit
                               : 0;
      if (size <= tolerance) continue;
      const int64_t start = timeline.starts[i] - durations[i] + silence - timeline.first;
      if (size > timeline.longest_gap.size)
        timeline.longest_gap = {std::max<int64_t>(start, 0), size};
      floor += size;
      silence = std::min(silence + size, kLatestTime);
    }
    timeline.starts[i] += silence - durations[i];
  }
  check_silence(double(silence) / double(rate), double(total) / double(rate));
  // More padding than a second is a fault of the clock.
  timeline.last = total + silence - std::clamp<int64_t>(padding, 0, rate);
  timeline.last = std::max(timeline.last, timeline.first);
  return timeline;
}

}  // namespace fastfeat
