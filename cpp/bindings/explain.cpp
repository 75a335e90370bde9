#include "bindings/bindings.hpp"

namespace condex::bindings {

void bind_explain(py::module_& /*module*/) {}

}  // namespace condex::bindings
