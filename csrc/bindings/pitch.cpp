#include "bindings/bindings.h"

namespace fastfeat {

void bind_pitch(py::module_&) {}

}  // namespace fastfeat
