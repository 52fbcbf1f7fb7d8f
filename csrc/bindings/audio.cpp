#include <algorithm>

#include "audio/flac_decoder.h"
#include "audio/mix_down.h"
#include "audio/plain_audio.h"
#include "audio/shorten.h"
#include "audio/tags.h"
#include "bindings/python_source.h"

namespace fastfeat {
namespace {

// A decoder together with the source that it points to.
template <class Decoder>
struct WithSource {
  explicit WithSource(const py::object& window) : source(window) {}
  PythonSource source;
  Decoder decoder;
};

using Flac = WithSource<FlacDecoder>;
using Shorten = WithSource<ShortenDecoder>;

template <class Sample>
using Frames = py::array_t<Sample, py::array::c_style>;

template <class Sample, class Decoder>
int64_t fill(Decoder& decoder, int channels, Frames<Sample>& out) {
  require(out.ndim() == 2 && out.shape(1) == channels, "expected (samples, channels)");
  Sample* samples = out.mutable_data();
  const int64_t count = out.shape(0);
  const py::gil_scoped_release unlocked;
  return decoder.read(count, samples);
}

template <class Sample>
int64_t read_flac(Flac& flac, Frames<Sample> out) {
  return fill(flac.decoder, flac.decoder.info().format.channels, out);
}

std::unique_ptr<Flac> open_flac(const py::object& window) {
  auto flac = std::make_unique<Flac>(window);
  return flac->decoder.open(flac->source) ? std::move(flac) : nullptr;
}

std::unique_ptr<Shorten> open_shorten(const py::object& window, int64_t offset) {
  require(offset >= 0, "the offset is negative");
  auto shorten = std::make_unique<Shorten>(window);
  shorten->decoder.open(shorten->source, offset);
  return shorten;
}

// The samples as (samples, channels) and their rate, or None where PlainAudio declines or there
// would be more than `most`. A count of None means all.
py::object read_plain_audio(const std::string& path, int64_t start, std::optional<int64_t> count,
                            int64_t most) {
  PlainAudio audio;
  const auto unlocked = [](auto call) {
    const py::gil_scoped_release released;
    return call();
  };
  if (!unlocked([&] { return audio.open_file(path.c_str()); })) return py::none();
  const int64_t wanted = count.value_or(audio.length() - std::max<int64_t>(start, 0));
  if (wanted < 0 || wanted > most / audio.channels()) return py::none();
  Frames<int16_t> out({py::ssize_t(wanted), py::ssize_t(audio.channels())});
  int16_t* samples = out.mutable_data();
  if (!unlocked([&] { return audio.read(start, wanted, samples); })) return py::none();
  return py::make_tuple(out, audio.rate());
}

// For the hook. `source` is the bytes of a path or of a file, and `locate` turns the rate into the
// first sample and the most to read. Gives None where PlainAudio declines, else floats in [-1, 1]
// as (samples, channels), the rate, the whole length, and whether the format is lossy.
py::object read_normalised_audio(const py::bytes& source, bool is_path,
                                 const py::function& locate) {
  const auto bytes = std::string_view(source);
  PlainAudio audio(PlainAudio::Format::kMp3);
  const auto unlocked = [](auto call) {
    const py::gil_scoped_release released;
    return call();
  };
  if (!unlocked([&] {
        if (is_path) return audio.open_file(std::string(bytes).c_str());
        return audio.open_memory(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
      })) {
    return py::none();
  }
  const auto stretch = locate(audio.rate()).cast<std::pair<int64_t, int64_t>>();
  const int64_t start = stretch.first;
  if (start < 0 || start >= audio.length() || stretch.second <= 0) return py::none();
  const int64_t count = std::min(stretch.second, audio.length() - start);
  Frames<float> out({py::ssize_t(count), py::ssize_t(audio.channels())});
  float* samples = out.mutable_data();
  if (!unlocked([&] { return audio.read_normalised(start, count, samples); })) return py::none();
  return py::make_tuple(out, audio.rate(), audio.length(), audio.is_lossy());
}

template <class Sample>
Frames<float> mix_frames(Frames<Sample> frames, int rate) {
  require(frames.ndim() == 2 && frames.shape(1) > 0, "expected (samples, channels)");
  Frames<float> mixed(frames.shape(0));
  float* out = mixed.mutable_data();
  const py::gil_scoped_release unlocked;
  mix_down(frames.data(), frames.shape(0), int(frames.shape(1)), rate, out);
  return mixed;
}

}  // namespace

void bind_audio(py::module_& module) {
  using Unlocked = py::call_guard<py::gil_scoped_release>;
  py::register_exception<BadAudio>(module, "BadAudio");
  module.def("open_flac", &open_flac);
  module.def("open_shorten", &open_shorten);
  module.def("read_plain_audio", &read_plain_audio);
  module.def("read_normalised_audio", &read_normalised_audio);
  module.def("after_tags", [](const py::object& window, int64_t offset) {
    PythonSource source(window);
    require(offset >= 0, "the offset is negative");
    return after_tags(source, offset, source.size());
  });
  module.def("before_last_tags", [](const py::object& window) {
    PythonSource source(window);
    return before_last_tags(source);
  });
  module.def("mix_down", &mix_frames<int16_t>, py::arg().noconvert(), py::arg());
  module.def("mix_down", &mix_frames<float>, py::arg().noconvert(), py::arg());
  module.def("mix_down_range", [](int64_t first, int64_t last, int64_t length, int rate) {
    const SampleRange range = mix_down_range({first, last}, length, rate);
    return std::pair(range.first, range.last);
  });

  py::class_<Flac>(module, "FlacStream")
      .def_property_readonly("rate", [](Flac& f) { return f.decoder.info().format.rate; })
      .def_property_readonly("channels", [](Flac& f) { return f.decoder.info().format.channels; })
      .def_property_readonly("bits", [](Flac& f) { return f.decoder.info().format.bits; })
      .def_property_readonly("stated_length", [](Flac& f) { return f.decoder.info().length; })
      .def(
          "verified_length", [](Flac& f) { return f.decoder.verified_length(); }, Unlocked())
      .def(
          "seek", [](Flac& f, int64_t position) { f.decoder.seek(position); }, Unlocked())
      .def("read_into", &read_flac<int16_t>, py::arg().noconvert())
      .def("read_into", &read_flac<float>, py::arg().noconvert());

  py::class_<Shorten>(module, "ShortenStream")
      .def_property_readonly("channels", [](Shorten& s) { return s.decoder.channels(); })
      .def_property_readonly("offset", [](Shorten& s) { return s.decoder.offset(); })
      .def_property_readonly("checksum", [](Shorten& s) { return s.decoder.checksum(); })
      .def(
          "read_into",
          [](Shorten& s, Frames<int16_t> out) {
            return fill(s.decoder, s.decoder.channels(), out);
          },
          py::arg().noconvert());
}

}  // namespace fastfeat
