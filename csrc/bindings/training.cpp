#include "bindings/bindings.h"

namespace fastfeat {

void bind_training(py::module_&) {}

}  // namespace fastfeat
