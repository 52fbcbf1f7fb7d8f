#include "bindings/bindings.h"

namespace fastfeat {

void bind_audio(py::module_&) {}

}  // namespace fastfeat
