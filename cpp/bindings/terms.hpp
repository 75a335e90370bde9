// A model's terms as plain Python data, and linear terms from such data.
// condex/_stubs/model.pyi names the fields.
#pragma once

#include "bindings/bindings.hpp"
#include "model/model.hpp"

namespace condex::bindings {

void bind_terms(py::module_& module, py::class_<Model>& model);

}  // namespace condex::bindings
