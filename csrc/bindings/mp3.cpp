#include "bindings/python_source.h"
#include "mp3/decoder.h"

namespace fastfeat {
namespace {

class Mp3File {
 public:
  explicit Mp3File(const py::object& window) : source_(window) {}

  std::optional<mp3::Track> stated_track() { return mp3::stated_track(source_); }

  const mp3::Index& index() {
    if (!index_) index_ = mp3::find_frames(source_, bytes_);
    return *index_;
  }

  int64_t read_into(size_t number, int64_t position, py::array_t<float, py::array::c_style> out) {
    const mp3::Track& track = index().tracks.at(number);
    require(track.sound.layer == 3, "only Layer III is decoded");
    require(out.ndim() == 2 && out.shape(1) == track.sound.channels,
            "expected (samples, channels)");
    float* samples = out.mutable_data();
    const int64_t count = out.shape(0);
    const py::gil_scoped_release unlocked;
    if (&track != open_track_) decoder_.open(bytes_, track);
    open_track_ = nullptr;  // An exception leaves the decoder unusable.
    decoder_.seek(position);
    const int64_t done = decoder_.read(count, samples);
    open_track_ = &track;
    return done;
  }

  std::optional<int64_t> damaged_at() const {
    return index_ && index_->damaged_at ? index_->damaged_at : decoder_.damaged_at();
  }

 private:
  PythonSource source_;
  ReadAhead bytes_;
  std::optional<mp3::Index> index_;
  mp3::Decoder decoder_;
  const mp3::Track* open_track_ = nullptr;
};

std::pair<int64_t, int64_t> byte_range(const mp3::Track& track) {
  require(!track.parts.empty(), "the track's frames are not known");
  const mp3::Frame last = track.parts.back().frames.back();
  return {track.parts.front().frames.front().offset, last.offset + last.size};
}

}  // namespace

void bind_mp3(py::module_& module) {
  module.def("has_mp3_frames", [](const py::object& window, bool after_junk) {
    PythonSource source(window);
    ReadAhead bytes;
    return after_junk ? mp3::has_frames(source) : mp3::starts_with_frames(source, bytes);
  });

  using mp3::Track;
  py::class_<Track>(module, "Mp3Track")
      .def_property_readonly("layer", [](const Track& track) { return track.sound.layer; })
      .def_property_readonly("rate", [](const Track& track) { return track.sound.rate; })
      .def_property_readonly("channels", [](const Track& track) { return track.sound.channels; })
      .def_readonly("length", &Track::length)
      .def_readonly("promised", &Track::promised)
      .def_property_readonly("byte_range", &byte_range);

  py::class_<Mp3File>(module, "Mp3File")
      .def(py::init<const py::object&>())
      .def("stated_track", &Mp3File::stated_track)
      .def(
          "tracks", [](Mp3File& file) -> const std::vector<Track>& { return file.index().tracks; },
          py::return_value_policy::reference_internal)
      .def_property_readonly("is_cut", [](Mp3File& file) { return file.index().is_cut; })
      .def_property_readonly("damaged_at", &Mp3File::damaged_at)
      .def("read_into", &Mp3File::read_into, py::arg(), py::arg(), py::arg().noconvert());
}

}  // namespace fastfeat
