#include "audio/packet_decoder.h"

#include "audio/mix_down.h"

namespace fastfeat {
namespace {

// The codec starts afresh with each block. A file of one utterance is a single block, and has the
// bits that the library's other users get.
struct Blocks {
  int first_seconds, seconds;
  int run_up;  // In the track's samples.
};
// RFC 7845 asks for a run-up of 80 ms, but the error falls for four times as long.
constexpr Blocks kOpusBlocks{32, 8, 48000 * 32 / 100};
// Vorbis is exact from its second packet on.
constexpr Blocks kVorbisBlocks{2, 2, 1};
// A new decoder costs as much as a second of audio.
constexpr Blocks kAacBlocks{32, 8, 2 * kAacFrame};

const Blocks& blocks_of(const Track& track) {
  if (track.codec == CodecKind::kAac) return kAacBlocks;
  return track.codec == CodecKind::kOpus ? kOpusBlocks : kVorbisBlocks;
}

int opus_rate_for(int rate) {
  for (const int offered : {8000, 12000, 16000, 24000}) {
    if (0 < rate && rate <= offered) return offered;
  }
  return 48000;
}

}  // namespace

bool PacketDecoder::open(ByteSource& source) {
  uint8_t mark[8];
  if (source.size() < 8) return false;
  source.read(0, 8, mark);
  const auto read = !std::memcmp(mark, "OggS", 4)               ? read_ogg
                    : !std::memcmp(mark, "\x1a\x45\xdf\xa3", 4) ? read_matroska
                    : !std::memcmp(mark + 4, "ftyp", 4)         ? read_mp4
                                                                : nullptr;
  return read && open(source, std::make_shared<Track>(read(source)));
}

bool PacketDecoder::open(ByteSource& source, std::shared_ptr<const Track> track,
                         OpusStandIn stand_in) {
  stand_in_ = std::move(stand_in);
  track_ = std::move(track);
  bytes_.attach(source);
  codec_.reset();
  stereo_codec_.reset();
  // WebM players ignore the rate of the original.
  const bool is_opus = track_->codec == CodecKind::kOpus;
  rate_ = is_opus ? opus_rate_for(track_->is_ogg ? track_->rate : 0) : track_->rate;
  channels_ = track_->channels;
  if (!(codec_ = open_codec(*track_, rate_, channels_, stand_in_))) return false;

  std::vector<int32_t> durations;
  durations.reserve(track_->packets.size());
  for (const Packet& packet : track_->packets) durations.push_back(codec_->duration(packet));
  timeline_ = lay_out(*track_, durations);
  position_ = at_own_rate(timeline_.first);
  next_ = 0;
  held_.clear();
  if (track_->codec != CodecKind::kAac || track_->packets.empty()) return true;
  // Only decoding shows whether AAC is as plain as its header says.
  held_start_ = start_of(next_++);
  codec_->restart({});
  return codec_->decode(packet_bytes(track_->packets[0], bytes_, joined_), held_);
}

void PacketDecoder::prefer(int rate, bool mono) {
  if (track_->codec != CodecKind::kOpus) return;
  constexpr int kFamily = 18;
  const bool mixes = mono && !stand_in_ && track_->channels == 2 && track_->setup[kFamily] == 0;
  if (rate) rate_ = opus_rate_for(rate);
  channels_ = mixes ? 1 : track_->channels;
  codec_ = open_codec(*track_, rate_, channels_, stand_in_);
  stereo_codec_ = mixes ? open_codec(*track_, rate_, 2, {}) : nullptr;
  position_ = at_own_rate(timeline_.first);
  next_ = 0;
  held_.clear();
}

bool PacketDecoder::is_flawless() const {
  return !track_->is_cut && !track_->lost_page && !timeline_.longest_gap.size &&
         track_->end == bytes_.size();
}

int64_t PacketDecoder::block_of(size_t packet) const {
  const Blocks& blocks = blocks_of(*track_);
  const int64_t seconds = timeline_.starts[packet] / track_->clock_rate();
  return seconds < blocks.first_seconds ? 0 : seconds / blocks.seconds;
}

size_t PacketDecoder::block_start(size_t packet) const {
  while (packet > 0 && block_of(packet - 1) == block_of(packet)) --packet;
  return packet;
}

size_t PacketDecoder::block_end(size_t packet) const {
  const int64_t block = block_of(packet);
  while (packet < timeline_.starts.size() && block_of(packet) == block) ++packet;
  return packet;
}

void PacketDecoder::seek(int64_t position) {
  position_ = at_own_rate(timeline_.first) + std::clamp<int64_t>(position, 0, length());
  if (!held_.empty() && held_start_ <= position_ &&
      position_ <= held_start_ + int64_t(held_.size()) / channels_) {
    return;
  }
  const auto is_later = [this](int64_t time, int64_t start) { return time < at_own_rate(start); };
  const auto& starts = timeline_.starts;
  const size_t after =
      std::upper_bound(starts.begin(), starts.end(), position_, is_later) - starts.begin();
  const size_t first = after ? block_start(after - 1) : 0;
  // Decoding on is quicker, if the position lies ahead in the same block.
  if (next_ < first || next_ >= after) next_ = first;
  held_.clear();
}

int64_t PacketDecoder::read(int64_t count, float* out) {
  count = std::min(count, at_own_rate(timeline_.last) - position_);
  for (const int64_t end = position_ + count; position_ < end;) {
    const int64_t held_end = held_start_ + int64_t(held_.size()) / channels_;
    int64_t due = next_ < timeline_.starts.size() ? start_of(next_) : end;
    if (position_ < held_start_ && !held_.empty()) due = held_start_;
    int64_t taken = 0;
    if (held_start_ <= position_ && position_ < held_end) {
      taken = std::min(end, held_end) - position_;
      std::copy_n(&held_[(position_ - held_start_) * channels_], taken * channels_, out);
    } else if (position_ < due) {
      taken = std::min(end, due) - position_;
      std::fill_n(out, taken * channels_, 0.0f);
    } else {
      decode_next();
    }
    position_ += taken;
    out += taken * channels_;
  }
  return count;
}

void PacketDecoder::decode_next() {
  held_start_ = start_of(next_);
  if (next_ == 0 || block_of(next_ - 1) != block_of(next_)) {
    if (const size_t last = stereo_codec_ ? block_end(next_) : 0;
        has_opposed_channels(next_, last)) {
      return decode_and_mix(next_, last);
    }
    restart(*codec_, next_);
  }
  held_.clear();
  decode(*codec_, next_++, held_);
}

void PacketDecoder::restart(Codec& codec, size_t packet) {
  constexpr size_t kMostPackets = 128;
  const int64_t from = timeline_.starts[packet] - blocks_of(*track_).run_up;
  size_t first = packet;
  while (first > 0 && timeline_.starts[first] > from && packet - first < kMostPackets) --first;
  codec.restart([&](const auto& take) {
    for (size_t each = first, last = block_end(packet); each < last; ++each) {
      take(packet_bytes(track_->packets[each], bytes_, joined_));
    }
  });
  for (; first < packet; ++first) {
    held_.clear();
    decode(codec, first, held_);
  }
}

void PacketDecoder::decode(Codec& codec, size_t packet, std::vector<float>& out) {
  if (codec.decode(packet_bytes(track_->packets[packet], bytes_, joined_), out)) return;
  throw BadAudio("The audio is damaged at byte " + std::to_string(track_->packets[packet].offset) +
                 ", after " + std::to_string(timeline_.starts[packet] / track_->clock_rate()) +
                 " s.");
}

// Mono costs two thirds of stereo, but libopus takes the plain mean. So the largest packet of each
// half second is decoded in stereo, to see whether that would cancel.
bool PacketDecoder::has_opposed_channels(size_t first, size_t last) {
  constexpr int kStereoFlag = 4;
  const std::vector<Packet>& packets = track_->packets;
  if (first < last) stereo_codec_->restart({});
  while (first < last) {
    size_t largest = first;
    for (const int64_t end = start_of(first) + rate_ / 2; first < last && start_of(first) < end;
         ++first) {
      if (packets[first].size > packets[largest].size) largest = first;
    }
    if (!(packets[largest].head[0] & kStereoFlag)) continue;
    stereo_.clear();
    decode(*stereo_codec_, largest, stereo_);
    if (are_opposed(stereo_.data(), int64_t(stereo_.size()) / 2)) return true;
  }
  return false;
}

void PacketDecoder::decode_and_mix(size_t first, size_t last) {
  restart(*stereo_codec_, first);
  stereo_.clear();
  for (next_ = first; next_ < last; ++next_) {
    stereo_.resize(2 * (start_of(next_) - held_start_));  // A gap becomes silence.
    decode(*stereo_codec_, next_, stereo_);
  }
  held_.resize(stereo_.size() / 2);
  mix_down(stereo_.data(), int64_t(held_.size()), 2, rate_, held_.data());
}

}  // namespace fastfeat
