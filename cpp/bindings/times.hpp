// Reads Python's, NumPy's and pandas' dates and durations, without running any Python code.
#pragma once

#include <optional>

#include "bindings/bindings.hpp"
#include "data/checks.hpp"

namespace condex::bindings {

struct Time {
  // NaN for NaT.
  double seconds;
  Form form;
};

// Empty if the value is no date or duration. A time of day is the duration since midnight.
std::optional<Time> read_time(py::handle value);

void bind_times(py::module_& module);

}  // namespace condex::bindings
