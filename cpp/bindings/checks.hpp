// What a fitted schema refuses, for the Python code that reads tables.
#pragma once

#include "bindings/bindings.hpp"

namespace condex::bindings {

void bind_checks(py::module_& module);

}  // namespace condex::bindings
