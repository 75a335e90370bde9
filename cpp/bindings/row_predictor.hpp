// The base class that gives condex.Model its `predict_one` and `predict_proba_one`.
//
// It is written against CPython's own API, because a Python frame or pybind11's dispatcher would
// cost as much as a small model's prediction. It keeps the GIL for the same reason.
#pragma once

#include "bindings/bindings.hpp"

namespace condex::bindings {

void bind_row_predictor(py::module_& module);

}  // namespace condex::bindings
