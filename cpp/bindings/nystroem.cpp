#include "bindings/bindings.hpp"

namespace condex::bindings {

void bind_nystroem(py::module_& /*module*/) {}

}  // namespace condex::bindings
