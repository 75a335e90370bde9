#pragma once

#include "bindings/bindings.hpp"

namespace condex::bindings {

void bind_convert(py::module_& module);

}  // namespace condex::bindings
