// Lets a decoder read a file that Python has opened.
#pragma once

#include "audio/byte_source.h"
#include "bindings/bindings.h"

namespace fastfeat {

// An object with `size` and `read_exactly(offset, buffer)`, for use without the GIL.
class PythonSource : public ByteSource {
 public:
  explicit PythonSource(const py::object& window)
      : read_(window.attr("read_exactly")), size_(field<int64_t>(window, "size")) {}

  int64_t size() const override { return size_; }

  void read(int64_t offset, int64_t count, uint8_t* out) override {
    const py::gil_scoped_acquire locked;
    const auto view = py::memoryview::from_memory(out, count);
    // A traceback could keep the view for longer than the decoder keeps the memory.
    const auto release = view.attr("release");
    try {
      read_(offset, view);
    } catch (const py::error_already_set&) {
      release();
      throw;
    }
    release();
  }

 private:
  py::object read_;
  int64_t size_;
};

}  // namespace fastfeat
