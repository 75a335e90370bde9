#include "bindings/bindings.hpp"

namespace condex::bindings {

void bind_kernel(py::module_& /*module*/) {}

}  // namespace condex::bindings
