// A model's terms as plain Python data, for exporters. condex/_stubs/model.pyi names the fields.
#pragma once

#include "bindings/bindings.hpp"
#include "model/model.hpp"

namespace condex::bindings {

py::list describe_terms(const Model& model);

}  // namespace condex::bindings
