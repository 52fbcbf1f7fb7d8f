// bindings/ is the only place that knows pybind11. Python checks what users pass; the checks here
// only keep a wrong call from touching memory that it does not own.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>
#include <vector>

namespace fastfeat {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::vector<T> to_vector(const py::handle& object) {
  const auto array = py::cast<Array<T>>(object);
  return {array.data(), array.data() + array.size()};
}

template <class T>
T field(const py::handle& object, const char* name) {
  return object.attr(name).cast<T>();
}

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

void bind_features(py::module_& module);
void bind_filtering(py::module_& module);
void bind_matrix(py::module_& module);
void bind_align(py::module_& module);
void bind_audio(py::module_& module);
void bind_mp3(py::module_& module);
void bind_corpus(py::module_& module);
void bind_packets(py::module_& module);
void bind_pitch(py::module_& module);
void bind_g2p(py::module_& module);
void bind_training(py::module_& module);

}  // namespace fastfeat
