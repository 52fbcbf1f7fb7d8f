#include "audio/packet_decoder.h"
#include "bindings/bindings.h"
#include "bindings/python_source.h"

namespace fastfeat {
namespace {

struct Packets {
  explicit Packets(const py::object& window) : source(window) {}
  PythonSource source;
  PacketDecoder decoder;
};

int64_t read_packets(Packets& packets, py::array_t<float, py::array::c_style> out) {
  require(out.ndim() == 2 && out.shape(1) == packets.decoder.channels(),
          "expected (samples, channels)");
  float* samples = out.mutable_data();
  const py::gil_scoped_release unlocked;
  return packets.decoder.read(out.shape(0), samples);
}

template <Track (*read)(ByteSource&)>
std::shared_ptr<Track> read_track(const py::object& window) {
  PythonSource source(window);
  const py::gil_scoped_release unlocked;
  return std::make_shared<Track>(read(source));
}

// Calls `take` with the bytes of each packet.
void for_each_packet(const Track& track, const py::object& window, const py::function& take) {
  PythonSource source(window);
  require(source.size() >= track.end, "the track is of another file");
  ReadAhead bytes;
  bytes.attach(source);
  Bytes joined;
  for (const Packet& packet : track.packets) {
    const ByteSpan span = packet_bytes(packet, bytes, joined);
    take(py::bytes(reinterpret_cast<const char*>(span.data), span.size));
  }
}

// It is called without the GIL, but copied and destroyed only with it.
struct PythonOpus {
  std::vector<float> operator()(const Bytes& head,
                                const std::vector<std::pair<Bytes, int>>& packets) const {
    const py::gil_scoped_acquire locked;
    const auto as_bytes = [](const Bytes& bytes) {
      return py::bytes(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    };
    py::list listed;
    for (const auto& [bytes, duration] : packets)
      listed.append(py::make_tuple(as_bytes(bytes), duration));
    return to_vector<float>(decode(as_bytes(head), listed));
  }
  py::object decode;
};

std::unique_ptr<Packets> open_packets(const py::object& window, std::shared_ptr<Track> track,
                                      const py::object& stand_in) {
  auto packets = std::make_unique<Packets>(window);
  require(packets->source.size() >= track->end, "the track is of another file");
  OpusStandIn decode;
  if (!stand_in.is_none()) decode = PythonOpus{stand_in};
  return packets->decoder.open(packets->source, track, decode) ? std::move(packets) : nullptr;
}

// `address` gives that of a function by its name, or 0.
template <bool (*use)(const FindSymbol&)>
bool use_library(const py::function& address) {
  return use(
      [&](const char* name) { return reinterpret_cast<void*>(address(name).cast<uintptr_t>()); });
}

}  // namespace

void bind_packets(py::module_& module) {
  module.def("use_libopus", &use_library<use_libopus>);
  module.def("use_libavcodec", &use_library<use_libavcodec>);
  module.def("read_ogg", &read_track<read_ogg>);
  module.def("read_matroska", &read_track<read_matroska>);
  module.def("read_mp4", &read_track<read_mp4>);
  module.def("check_silence", &check_silence);
  module.def("ogg_checksum", [](std::string_view page) {
    return ogg_checksum(reinterpret_cast<const uint8_t*>(page.data()), int64_t(page.size()));
  });
  module.def("open_packets", &open_packets);

  py::class_<Track, std::shared_ptr<Track>>(module, "Track")
      .def_property_readonly("codec",
                             [](const Track& track) {
                               constexpr const char* kNames[] = {"", "opus", "vorbis", "flac",
                                                                 "aac"};
                               return kNames[int(track.codec)];
                             })
      .def_readonly("end", &Track::end)
      .def_readonly("is_cut", &Track::is_cut)
      .def_readonly("lost_page", &Track::lost_page)
      .def("for_each_packet", &for_each_packet);

  py::class_<Packets>(module, "PacketStream")
      .def_property_readonly("rate", [](Packets& p) { return p.decoder.rate(); })
      .def_property_readonly("channels", [](Packets& p) { return p.decoder.channels(); })
      .def_property_readonly("length", [](Packets& p) { return p.decoder.length(); })
      .def_property_readonly("longest_gap",
                             [](Packets& p) {
                               const Gap gap = p.decoder.longest_gap();
                               const double rate = p.decoder.track().clock_rate();
                               return std::pair(double(gap.start) / rate, double(gap.size) / rate);
                             })
      .def("prefer", [](Packets& p, int rate, bool mono) { p.decoder.prefer(rate, mono); })
      .def("seek", [](Packets& p, int64_t position) { p.decoder.seek(position); })
      .def("read_into", &read_packets, py::arg().noconvert());
}

}  // namespace fastfeat
