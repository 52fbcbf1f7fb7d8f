#include "audio/codecs.h"

#include <atomic>
#include <cmath>
#include <cstddef>
#include <utility>

namespace fastfeat {
namespace {

constexpr float kFullScale = 32768;

// The functions of a library, each looked up by its own name.
#define FASTFEAT_FUNCTION(result, name, ...) \
  result (*name)(__VA_ARGS__) = reinterpret_cast<result (*)(__VA_ARGS__)>(address(#name))

struct Library {
  void* address(const char* name) {
    void* found = (*find)(name);
    is_whole &= found != nullptr;
    return found;
  }
  const FindSymbol* find;  // Used only while the functions are looked up.
  bool is_whole = true;
};

// Version 1.3 asks the CPU for its features at each packet of the multistream interface, which
// triples the time in a virtual machine. So one or two channels take the plain interface.
struct Libopus : Library {
  FASTFEAT_FUNCTION(int, opus_decoder_get_size, int);
  FASTFEAT_FUNCTION(int, opus_decoder_init, void*, int32_t, int);
  FASTFEAT_FUNCTION(int, opus_decode_float, void*, const uint8_t*, int32_t, float*, int, int);
  FASTFEAT_FUNCTION(int32_t, opus_multistream_decoder_get_size, int, int);
  FASTFEAT_FUNCTION(int, opus_multistream_decoder_init, void*, int32_t, int, int, int,
                    const uint8_t*);
  FASTFEAT_FUNCTION(int, opus_multistream_decode_float, void*, const uint8_t*, int32_t, float*, int,
                    int);
};

// The first members of FFmpeg's public structures, which are the same in the versions below.
constexpr unsigned kOldestAvcodec = 59, kNewestAvcodec = 63;
struct AvCodec {
  const char *name, *long_name;
  int type, id;
};
struct AvParameters {
  int type, id;
  uint32_t tag;
  uint8_t* extradata;
  int extradata_size;
};
struct AvPacket {
  void* buffer;
  int64_t pts, dts;
  const uint8_t* data;
  int size;
};
struct AvFrame {
  const float* planes[8];
  int plane_sizes[8];
  void* all_planes;
  int width, height, samples, format;
};

struct Libavcodec : Library {
  FASTFEAT_FUNCTION(unsigned, avcodec_version, void);
  FASTFEAT_FUNCTION(const AvCodec*, avcodec_find_decoder_by_name, const char*);
  FASTFEAT_FUNCTION(void*, avcodec_alloc_context3, const AvCodec*);
  FASTFEAT_FUNCTION(void, avcodec_free_context, void**);
  FASTFEAT_FUNCTION(AvParameters*, avcodec_parameters_alloc, void);
  FASTFEAT_FUNCTION(void, avcodec_parameters_free, AvParameters**);
  FASTFEAT_FUNCTION(int, avcodec_parameters_to_context, void*, const AvParameters*);
  FASTFEAT_FUNCTION(int, avcodec_open2, void*, const AvCodec*, void*);
  FASTFEAT_FUNCTION(int, avcodec_send_packet, void*, const AvPacket*);
  FASTFEAT_FUNCTION(int, avcodec_receive_frame, void*, AvFrame*);
  FASTFEAT_FUNCTION(void, avcodec_flush_buffers, void*);
  FASTFEAT_FUNCTION(AvPacket*, av_packet_alloc, void);
  FASTFEAT_FUNCTION(void, av_packet_free, AvPacket**);
  FASTFEAT_FUNCTION(AvFrame*, av_frame_alloc, void);
  FASTFEAT_FUNCTION(void, av_frame_free, AvFrame**);
  FASTFEAT_FUNCTION(void*, av_vorbis_parse_init, const uint8_t*, int);
  FASTFEAT_FUNCTION(int, av_vorbis_parse_frame, void*, const uint8_t*, int);
  FASTFEAT_FUNCTION(void, av_vorbis_parse_free, void**);
};

std::atomic<const Libopus*> libopus;
std::atomic<const Libavcodec*> libavcodec;

// RFC 6716 describes the packets, and RFC 7845 the header.
class OpusPackets : public Codec {
 public:
  OpusPackets(int rate, int channels) : rate_(rate), channels_(channels) {}

  int duration(const Packet& packet) override { return samples_in(packet.head, packet.size); }

 protected:
  // At 48 kHz. It is 0 for a packet that cannot be valid.
  static int samples_in(const uint8_t* head, int64_t size) {
    constexpr int kSilkFrames[] = {480, 960, 1920, 2880}, kLongestPacket = 5760;
    const int mode = head[0] >> 3, code = head[0] & 3;
    const int frame = mode < 12   ? kSilkFrames[mode & 3]
                      : mode < 16 ? 480 << (mode & 1)
                                  : 120 << (mode & 3);
    const int frames = code == 0 ? 1 : code < 3 ? 2 : size > 1 ? head[1] & 63 : 0;
    return frames * frame <= kLongestPacket ? frames * frame : 0;
  }

  int output_of(ByteSpan packet) const {
    return samples_in(packet.data, packet.size) / (48000 / rate_);
  }

  int rate_, channels_;
};

class IndirectOpus : public OpusPackets {
 public:
  IndirectOpus(const OpusStandIn& stand_in, const Track& track, int rate)
      : OpusPackets(rate, track.channels), stand_in_(stand_in), head_(track.setup) {
    head_[10] = head_[11] = 0;  // Nothing is to be skipped.
    for (int i = 0; i < 4; ++i) head_[12 + i] = uint8_t(rate >> 8 * i);
  }

  void restart(const ListPackets& coming) override {
    std::vector<std::pair<Bytes, int>> packets;
    coming([&](ByteSpan packet) {
      packets.push_back(
          {{packet.data, packet.data + packet.size}, samples_in(packet.data, packet.size)});
    });
    samples_ = stand_in_(head_, packets);
    taken_ = 0;
  }

  bool decode(ByteSpan packet, std::vector<float>& out) override {
    const size_t count = output_of(packet) * channels_;
    if (!count || count > samples_.size() - taken_) return false;
    out.insert(out.end(), samples_.begin() + taken_, samples_.begin() + taken_ + count);
    taken_ += count;
    return true;
  }

 private:
  OpusStandIn stand_in_;
  Bytes head_;
  std::vector<float> samples_;
  size_t taken_ = 0;
};

class Opus : public OpusPackets {
 public:
  Opus(const Libopus& library, const Track& track, int rate, int channels)
      : OpusPackets(rate, channels), library_(library) {
    constexpr size_t kFamily = 18, kMapping = 21;
    const Bytes& head = track.setup;
    const auto decibels = int16_t(read_little_endian(&head[16], 2)) / 256.0;
    scale_ = float(kFullScale * std::pow(10.0, decibels / 20));
    if (head[kFamily] && head.size() >= kMapping + track.channels) {
      streams_ = head[kFamily + 1];
      coupled_ = head[kFamily + 2];
      mapping_.assign(&head[kMapping], &head[kMapping] + track.channels);
    } else if (head[kFamily] || channels > 2) {
      fail();
    }
    const int32_t size = streams_ ? library_.opus_multistream_decoder_get_size(streams_, coupled_)
                                  : library_.opus_decoder_get_size(channels);
    if (size <= 0) fail();
    state_.reset(new std::max_align_t[size / sizeof(std::max_align_t) + 1]);
  }

  void restart(const ListPackets&) override {
    const int error = streams_
                          ? library_.opus_multistream_decoder_init(
                                state_.get(), rate_, channels_, streams_, coupled_, mapping_.data())
                          : library_.opus_decoder_init(state_.get(), rate_, channels_);
    if (error) fail();
  }

  bool decode(ByteSpan packet, std::vector<float>& out) override {
    const int count = output_of(packet);
    if (!count) return false;
    out.resize(out.size() + count * channels_);
    float* samples = out.data() + out.size() - count * channels_;
    const auto decode =
        streams_ ? library_.opus_multistream_decode_float : library_.opus_decode_float;
    const int decoded = decode(state_.get(), packet.data, int32_t(packet.size), samples, count, 0);
    for (int i = 0; i < count * channels_; ++i) samples[i] *= scale_;
    return decoded == count;
  }

 private:
  [[noreturn]] static void fail() {
    throw BadAudio("The Opus header is damaged, or its layout of channels is not supported.");
  }

  const Libopus& library_;
  int streams_ = 0, coupled_ = 0;  // Only for the multistream interface.
  float scale_;
  Bytes mapping_;
  std::unique_ptr<std::max_align_t[]> state_;
};

// A decoder of libavcodec's with its buffers.
struct AvContext {
  AvContext(const Libavcodec& library, const char* name, const Bytes& headers)
      : av(library), setup(headers) {
    const AvCodec* codec = av.avcodec_find_decoder_by_name(name);
    if (!codec) return;
    context = av.avcodec_alloc_context3(codec);
    AvParameters* parameters = av.avcodec_parameters_alloc();
    if (context && parameters && packet && frame) {
      *parameters = {codec->type, codec->id, 0, setup.data(), int(setup.size())};
      is_open = av.avcodec_parameters_to_context(context, parameters) >= 0 &&
                av.avcodec_open2(context, codec, nullptr) >= 0;
      parameters->extradata = nullptr;  // It was copied, and is not FFmpeg's to free.
    }
    av.avcodec_parameters_free(&parameters);
  }

  AvContext(const AvContext&) = delete;
  ~AvContext() {
    av.avcodec_free_context(&context);
    av.av_packet_free(&packet);
    av.av_frame_free(&frame);
  }

  // AAC may change between mono and stereo, whatever its header says.
  bool decode(ByteSpan bytes, int channels, std::vector<float>& out) {
    constexpr int kPlanarFloat = 8;
    packet->data = bytes.data;
    packet->size = int(bytes.size);
    if (!is_open || av.avcodec_send_packet(context, packet) < 0) return false;
    while (av.avcodec_receive_frame(context, frame) >= 0) {
      if (frame->format != kPlanarFloat || frame->planes[2]) return false;
      const float *left = frame->planes[0], *right = frame->planes[1] ? frame->planes[1] : left;
      const int count = frame->samples;
      out.resize(out.size() + count * channels);
      float* samples = out.data() + out.size() - count * channels;
      if (channels == 1) {
        for (int i = 0; i < count; ++i) samples[i] = (left[i] + right[i]) * (kFullScale / 2);
      } else {
        for (int i = 0; i < count; ++i) {
          samples[2 * i] = left[i] * kFullScale;
          samples[2 * i + 1] = right[i] * kFullScale;
        }
      }
    }
    return true;
  }

  const Libavcodec& av;
  Bytes setup;
  void* context = nullptr;
  AvPacket* packet = av.av_packet_alloc();
  AvFrame* frame = av.av_frame_alloc();
  bool is_open = false;
};

// Building Vorbis's codebooks costs as much as seconds of audio, and a corpus's files share them.
thread_local std::unique_ptr<AvContext> spare_context;

class Vorbis : public Codec {
 public:
  Vorbis(const Libavcodec& library, const Track& track) : av_(library), channels_(track.channels) {
    const bool fits = spare_context && spare_context->setup == track.setup;
    decoder_ =
        fits ? std::move(spare_context) : std::make_unique<AvContext>(av_, "vorbis", track.setup);
    parser_ = av_.av_vorbis_parse_init(track.setup.data(), int(track.setup.size()));
  }

  ~Vorbis() override {
    if (is_open()) spare_context = std::move(decoder_);
    av_.av_vorbis_parse_free(&parser_);
  }

  bool is_open() const { return decoder_->is_open && parser_; }

  // The first packet only starts the overlap.
  int duration(const Packet& packet) override {
    const int count = av_.av_vorbis_parse_frame(parser_, packet.head, 1);
    return std::exchange(is_first_, false) ? 0 : std::max(count, 0);
  }

  void restart(const ListPackets&) override { av_.avcodec_flush_buffers(decoder_->context); }

  bool decode(ByteSpan packet, std::vector<float>& out) override {
    return decoder_->decode(packet, channels_, out);
  }

 private:
  const Libavcodec& av_;
  int channels_;
  std::unique_ptr<AvContext> decoder_;
  void* parser_ = nullptr;
  bool is_first_ = true;
};

// Only a new decoder has its generator of noise in a known state.
class Aac : public Codec {
 public:
  Aac(const Libavcodec& library, const Track& track)
      : av_(library), setup_(track.setup), channels_(track.channels) {}

  int duration(const Packet&) override { return kAacFrame; }

  void restart(const ListPackets&) override {
    decoder_.reset();
    decoder_ = std::make_unique<AvContext>(av_, "aac", setup_);
  }

  // A packet gives twice the samples if it has a high band (SBR) that the header does not declare.
  bool decode(ByteSpan packet, std::vector<float>& out) override {
    const size_t size = out.size() + kAacFrame * channels_;
    return decoder_->decode(packet, channels_, out) && out.size() == size;
  }

 private:
  const Libavcodec& av_;
  Bytes setup_;
  int channels_;
  std::unique_ptr<AvContext> decoder_;
};

}  // namespace

bool use_libopus(const FindSymbol& find) {
  const Libopus found{{&find}};
  if (found.is_whole && !libopus) libopus = new Libopus(found);
  return found.is_whole;
}

bool use_libavcodec(const FindSymbol& find) {
  const Libavcodec found{{&find}};
  const unsigned version = found.is_whole ? found.avcodec_version() >> 16 : 0;
  if (version < kOldestAvcodec || version > kNewestAvcodec) return false;
  if (!libavcodec) libavcodec = new Libavcodec(found);
  return true;
}

std::unique_ptr<Codec> open_codec(const Track& track, int rate, int channels,
                                  const OpusStandIn& stand_in) {
  // Ogg and FFmpeg order more than two channels differently, and each container keeps its order.
  if (track.codec == CodecKind::kOpus && (track.is_ogg || track.channels <= 2)) {
    if (stand_in) return std::make_unique<IndirectOpus>(stand_in, track, rate);
    if (libopus) return std::make_unique<Opus>(*libopus, track, rate, channels);
  }
  if (track.codec == CodecKind::kVorbis && libavcodec && track.channels <= 2) {
    auto vorbis = std::make_unique<Vorbis>(*libavcodec, track);
    if (vorbis->is_open()) return vorbis;
  }
  if (track.codec == CodecKind::kAac && libavcodec)
    return std::make_unique<Aac>(*libavcodec, track);
  return nullptr;
}

}  // namespace fastfeat
