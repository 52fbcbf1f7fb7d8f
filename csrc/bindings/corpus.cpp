#include "bindings/bindings.h"

namespace fastfeat {

void bind_corpus(py::module_&) {}

}  // namespace fastfeat
