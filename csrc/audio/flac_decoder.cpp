#include "audio/flac_decoder.h"

#include <cstdio>

namespace fastfeat {
namespace {

constexpr int kMostBits = 24;
constexpr int64_t kMostFrameBytes = 1 << 24;  // STREAMINFO cannot describe more.
constexpr int64_t kUsualFrameBytes = 8 << 10;
constexpr int64_t kHeaderlessSearch = 64 << 10;

bool same_format(const FlacFormat& a, const FlacFormat& b) {
  return a.rate == b.rate && a.channels == b.channels && a.bits == b.bits;
}

std::string describe_change(const FlacFormat& from, const FlacFormat& to) {
  const auto change = [](const char* what, int before, int after) {
    return std::string("changes its ") + what + " from " + std::to_string(before) + " to " +
           std::to_string(after);
  };
  if (from.rate != to.rate) return change("sample rate", from.rate, to.rate) + " Hz";
  if (from.bits != to.bits) return change("bits a sample", from.bits, to.bits);
  return change("number of channels", from.channels, to.channels);
}

bool starts_tag(ByteSpan bytes) {
  const auto starts = [&](const char* mark) { return !std::memcmp(bytes.data, mark, 3); };
  return starts("TAG") || starts("ID3") || starts("APE");
}

}  // namespace

bool FlacDecoder::open(ByteSource& source) {
  bytes_.attach(source);
  largest_frame_ = kUsualFrameBytes;
  ends_examined_ = false;
  first_ = last_ = std::nullopt;
  info_ = {};
  if (const auto info = read_stream_info(bytes_)) {
    info_ = *info;
  } else if (const auto frame = find_frame(0, kHeaderlessSearch)) {
    info_.format = frame->header.format;
    info_.first_frame = frame->offset;
  } else {
    return false;
  }
  restart(info_.first_frame, 0);
  return info_.format.bits <= kMostBits;
}

// Decoding in order

void FlacDecoder::restart(int64_t offset, int64_t sample) {
  batch_.clear();
  cursor_ = {offset, sample, std::nullopt};
  position_ = sample;
}

bool FlacDecoder::decode_batch(int64_t wanted) {
  batch_.clear();
  for (const int64_t start = cursor_.sample;
       cursor_.sample - start < wanted && cursor_.offset < bytes_.size();) {
    const ByteSpan ahead = bytes_.at(cursor_.offset, largest_frame_);
    const auto header = parse_frame_header(ahead, info_.format);
    if (!header) {
      check_ending();
      cursor_.offset = bytes_.size();
      break;
    }
    if (!batch_.has_room_for(*header)) break;
    check_sequence(*header);
    const auto [fault, bytes] = parse(cursor_.offset, *header, batch_);
    if (fault == FrameFault::kRunsPastTheEnd) fail("is cut short or damaged: it ends in the frame");
    if (fault == FrameFault::kInvalid) fail("is damaged: there is an invalid frame");
    if (fault == FrameFault::kWrongChecksum) fail("is damaged: the checksum fails in the frame");
    batch_.add(*header);
    cursor_ = {cursor_.offset + bytes, cursor_.sample + header->block_size, header};
  }
  batch_.restore();
  return !batch_.is_used_up();
}

// A frame does not say how long it is, so a long one is tried again with more bytes.
ParsedFrame FlacDecoder::parse(int64_t offset, const FrameHeader& header, FrameBatch& batch) {
  for (int64_t wanted = largest_frame_;;) {
    const ByteSpan ahead = bytes_.at(offset, wanted);
    const ParsedFrame frame =
        audio_kernels().parse_frame(ahead.data, ahead.size, header, batch.place_for(header));
    if (frame.fault == FrameFault::kNone) largest_frame_ = std::max(largest_frame_, frame.bytes);
    if (frame.fault != FrameFault::kRunsPastTheEnd) return frame;
    if (offset + ahead.size == bytes_.size()) return frame;
    if (ahead.size >= kMostFrameBytes) return {FrameFault::kInvalid, 0};
    wanted = ahead.size + 1;
  }
}

void FlacDecoder::check_sequence(const FrameHeader& header) const {
  if (!same_format(header.format, info_.format)) fail(describe_change(info_.format, header.format));
  if (!cursor_.previous) return;
  const int64_t step = header.number - cursor_.previous->number;
  // Before there was a flag for it, blocks that vary in size were the sign of counting samples.
  const bool may_count_samples =
      header.counts_samples || info_.smallest_block != info_.largest_block;
  if (may_count_samples && step == cursor_.previous->block_size) return;
  if (header.counts_samples || step != 1) fail("is damaged: frames are missing or out of order");
}

// What follows the last frame must hold no audio.
void FlacDecoder::check_ending() {
  const bool complete = info_.length > 0 && cursor_.sample >= info_.length;
  const ByteSpan next = bytes_.at(cursor_.offset, 8);
  if (!complete && !starts_tag(next) && !starts_stream(next.data)) {
    fail("is cut short or damaged: no frame starts");
  }
  for (int64_t offset = cursor_.offset; offset + 8 <= bytes_.size(); ++offset) {
    if (starts_stream(bytes_.at(offset, 8).data)) {
      fail("is several files joined, which must be split: the first ends");
    }
  }
}

void FlacDecoder::fail(const std::string& what) const {
  char place[80];
  std::snprintf(place, sizeof place, " at byte %lld (%.2f s).", (long long)cursor_.offset,
                double(cursor_.sample) / info_.format.rate);
  throw BadAudio("The FLAC stream " + what + place);
}

// Seeking. Frames say where they belong, so a seek table would save little, and may be stale.

std::optional<FlacDecoder::FoundFrame> FlacDecoder::frame_at(int64_t offset) {
  const auto header = parse_frame_header(bytes_.at(offset, kLongestFrameHeader), info_.format);
  if (!header || header->format.bits > kMostBits) return {};
  if (info_.format.rate && !same_format(header->format, info_.format)) return {};
  const auto [fault, bytes] = parse(offset, *header, trial_);
  if (fault != FrameFault::kNone) return {};
  return FoundFrame{*header, offset, offset + bytes};
}

// The first intact frame that starts in the range.
std::optional<FlacDecoder::FoundFrame> FlacDecoder::find_frame(int64_t from, int64_t to) {
  to = std::min(to, bytes_.size());
  int false_starts_left = 16;  // Each can cost as much as a long frame.
  for (int64_t offset = from; offset < to && false_starts_left; ++offset) {
    const ByteSpan ahead = bytes_.at(offset, kLongestFrameHeader);
    const auto* sync = static_cast<const uint8_t*>(std::memchr(ahead.data, 0xff, ahead.size));
    offset += sync ? sync - ahead.data : ahead.size - 1;
    if (offset >= to || !parse_frame_header(bytes_.at(offset, kLongestFrameHeader), info_.format)) {
      continue;
    }
    if (const auto frame = frame_at(offset)) return frame;
    --false_starts_left;
  }
  return {};
}

std::optional<FlacDecoder::FoundFrame> FlacDecoder::find_last_frame() {
  std::optional<FoundFrame> last;
  for (int64_t back = kUsualFrameBytes; !last && back <= kMostFrameBytes; back *= 2) {
    const int64_t from = std::max(bytes_.size() - back, info_.first_frame);
    last = find_frame(from, bytes_.size());
    if (from == info_.first_frame) break;
  }
  while (last) {
    const auto next = frame_at(last->end);
    if (!next) break;
    last = next;
  }
  return last;
}

int64_t FlacDecoder::first_sample(const FrameHeader& header) const {
  const FrameHeader& first = first_->header;
  return (header.number - first.number) * (first.counts_samples ? 1 : first.block_size);
}

std::optional<int64_t> FlacDecoder::verified_length() {
  if (!ends_examined_) {
    first_ = frame_at(info_.first_frame);
    last_ = first_ ? find_last_frame() : std::nullopt;
    ends_examined_ = true;
  }
  if (!last_) return {};
  const int64_t length = first_sample(last_->header) + last_->header.block_size;
  if (info_.length) return length == info_.length ? std::optional(length) : std::nullopt;
  const bool numbers_are_clear =
      first_->header.counts_samples || info_.smallest_block == info_.largest_block;
  if (numbers_are_clear && length > 0 && last_->end == bytes_.size()) return length;
  return {};
}

// Moves to a frame shortly before `position`, guessing from the bit rate and halving by turns.
void FlacDecoder::restart_before(int64_t position) {
  struct Bound {
    int64_t offset, sample;
  };
  Bound low{first_->offset, 0}, high{last_->end, *verified_length()};
  for (int turn = 1; position - low.sample > 3 * first_->header.block_size; ++turn) {
    const int64_t span = high.offset - low.offset;
    if (span <= largest_frame_) break;
    const double share = double(position - low.sample) / double(high.sample - low.sample + 1);
    const int64_t guess =
        turn % 3 ? int64_t(span * std::min(share, 1.0)) - largest_frame_ : span / 2;
    const int64_t from = low.offset + std::max<int64_t>(guess, 1);
    const auto frame = find_frame(from, high.offset);
    const int64_t sample = frame ? first_sample(frame->header) : high.sample;
    if (frame && sample > low.sample && sample <= position) {
      low = {frame->offset, sample};
    } else {
      high = {from, std::max(sample, position)};
    }
  }
  restart(low.offset, low.sample);
}

void FlacDecoder::seek(int64_t position) {
  const bool is_near = position >= position_ && position - position_ < (1 << 15);
  if (position > 0 && !is_near && verified_length()) {
    restart_before(position);
  } else if (position < position_ || position == 0) {
    restart(info_.first_frame, 0);
  }
  read<int16_t>(position - position_, nullptr);
}

}  // namespace fastfeat
