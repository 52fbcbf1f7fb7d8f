#include "bindings/bindings.h"
#include "dispatch.h"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The compiled core of fastfeat. Not a public interface.";
  module.def("isa", [] { return fastfeat::kernels().name; });
  fastfeat::bind_features(module);
  fastfeat::bind_matrix(module);
  fastfeat::bind_align(module);
}
