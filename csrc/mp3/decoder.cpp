#include "mp3/decoder.h"

namespace fastfeat::mp3 {
namespace {

// A granule's samples draw on the granule before in the polyphase filter, and that one on the one
// before it in the overlap of the MDCT.
constexpr int kGranulesToSettle = 2;

}  // namespace

void Reservoir::add(const uint8_t* bytes, int count, FrameData& frame) {
  if (size_ + count > kCapacity) {
    std::memmove(bytes_, bytes_ + size_ - kReach, kReach);
    size_ = kReach;
  }
  std::memcpy(bytes_ + size_, bytes, count);
  std::memset(bytes_ + size_ + count, 0, FrameData::kPadding);
  frame.main_data = bytes_ + size_;
  frame.main_bytes = count;
  frame.earlier_bytes = size_;
  size_ += count;
}

void Decoder::open(ReadAhead& bytes, const Track& track) {
  if (!buffers_) buffers_.reset(new Buffers);
  bytes_ = &bytes;
  track_ = &track;
  part_ = nullptr;
  position_ = 0;
  damaged_at_.reset();
}

void Decoder::seek(int64_t position) {
  position_ = std::clamp<int64_t>(position, 0, track_->length);
}

int64_t Decoder::read(int64_t count, float* out) {
  count = std::min(count, track_->length - position_);
  const auto& parts = track_->parts;
  const int batch_samples = isa().lanes * kGranule;
  for (int64_t left = count; left > 0;) {
    const Part& part = *std::partition_point(parts.begin(), parts.end(), [&](const Part& each) {
      return each.position + each.length <= position_;
    });
    const int64_t sample = position_ - part.position + part.delay;
    const bool is_near = sample >= settled_ && std::abs(sample - batch_end_) <= batch_samples;
    if (&part != part_ || !is_near) restart(part, sample);
    while (sample >= batch_end_) decode_batch();

    const int64_t taken =
        std::min({left, batch_end_ - sample, part.position + part.length - position_});
    copy_out(sample - (batch_end_ - batch_samples), taken, out);
    out += taken * track_->sound.channels;
    position_ += taken;
    left -= taken;
  }
  return count;
}

// Goes to a frame early enough that `sample` and all after it come out right.
void Decoder::restart(const Part& part, int64_t sample) {
  const int frame_samples = track_->sound.frame_samples();
  part_ = &part;
  next_frame_ = std::max<int64_t>(sample - kGranulesToSettle * kGranule, 0) / frame_samples;
  settled_ = sample;
  batch_end_ = next_frame_ * frame_samples;
  for (Batch& batch : buffers_->batches) batch.carry = {};

  const int most_before_main_data = kHeaderBytes + kCrcBytes + track_->sound.side_info_bytes();
  int64_t first = next_frame_;
  for (int held = 0; first > 0 && part.frames[first - 1].size && held < Reservoir::kReach;) {
    held += std::max(part.frames[--first].size - most_before_main_data, 0);
  }
  buffers_->reservoir.clear();
  for (FrameData unused; first < next_frame_; ++first) load_frame(first, unused);
}

void Decoder::decode_batch() {
  const int lanes = isa().lanes, granules = track_->sound.frame_samples() / kGranule;
  for (int lane = 0; lane < lanes; lane += granules) unpack_frame(next_frame_++, lane);
  for (int channel = 0; channel < track_->sound.channels; ++channel) {
    mp3_kernels().synthesise(tables(), buffers_->batches[channel], buffers_->scratch);
  }
  batch_end_ += lanes * kGranule;
}

// Adds the frame to the reservoir. False if it is lost, or beyond the end.
bool Decoder::load_frame(int64_t number, FrameData& data) {
  const auto& frames = part_->frames;
  if (number >= int64_t(frames.size()) || !frames[number].size) return false;
  const Frame frame = frames[number];
  const uint8_t* bytes = bytes_->at(frame.offset, frame.size).data;
  Header header;
  if (!parse_header(bytes, header) || header.sound.rate != track_->sound.rate ||
      header.sound.channels > track_->sound.channels || header.main_data_offset() > frame.size) {
    throw BadAudio("The file changed while it was being read.");
  }
  data.is_mpeg1 = header.sound.is_mpeg1();
  data.mid_side = header.mid_side;
  data.intensity = header.intensity;
  data.channels = header.sound.channels;
  data.bands = bands_at(header.sound.rate);
  data.side_info = bytes + header.side_info_offset();

  Reservoir& reservoir = buffers_->reservoir;
  const Frame before = number ? frames[number - 1] : Frame{};
  if (!before.size || before.offset + before.size != frame.offset) reservoir.clear();
  reservoir.add(bytes + header.main_data_offset(), frame.size - header.main_data_offset(), data);
  return true;
}

void Decoder::unpack_frame(int64_t number, int lane) {
  Batch* batches = buffers_->batches;
  FrameData data;
  const bool is_there = load_frame(number, data);
  if (is_there && !mp3_kernels().unpack_frame(tables(), data, batches, lane) && !damaged_at_) {
    damaged_at_ = part_->frames[number].offset;
  }
  // A lost frame is silent, and a mono frame in a stereo stream is heard on both sides.
  const int samples = track_->sound.frame_samples(), granules = samples / kGranule;
  for (int channel = is_there ? data.channels : 0; channel < track_->sound.channels; ++channel) {
    float* values = batches[channel].values + lane * kGranule;
    GranuleShape* shapes = batches[channel].shapes + lane;
    if (is_there) {
      std::copy_n(batches[0].values + lane * kGranule, samples, values);
      std::copy_n(batches[0].shapes + lane, granules, shapes);
    } else {
      std::fill_n(values, samples, 0.0f);
      std::fill_n(shapes, granules, GranuleShape{});
    }
  }
}

void Decoder::copy_out(int64_t first, int64_t count, float* __restrict out) const {
  const float* left = buffers_->batches[0].values + first;
  const float* right = buffers_->batches[1].values + first;
  if (track_->sound.channels == 1) return void(std::copy_n(left, count, out));
  for (int64_t i = 0; i < count; ++i) out[2 * i] = left[i], out[2 * i + 1] = right[i];
}

}  // namespace fastfeat::mp3
