// What the parts of the extension module share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <chrono>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "base/executor.hpp"
#include "bindings/gil.hpp"

namespace condex::bindings {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::span<const T> view(const std::optional<Array<T>>& array) {
  return array ? view(*array) : std::span<const T>();
}

// A copy of the values as a NumPy array.
template <class Values>
auto to_array(const Values& values) {
  return Array<typename Values::value_type>(std::ssize(values), std::data(values));
}

// Raises pending signals such as Ctrl-C, and forwards progress, while the GIL is released.
class PythonMonitor final : public Monitor {
 public:
  // `callback` is None, or takes the arguments of `progress`.
  explicit PythonMonitor(py::handle callback) : callback_(callback) {}

  void poll() override {
    const Clock::time_point now = Clock::now();
    if (now - last_poll_ < std::chrono::milliseconds(50)) return;
    last_poll_ = now;
    const AcquireGil gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }

  bool progress(std::string_view stage, Index done, Index total, const Snapshot& snapshot) override;

 private:
  using Clock = std::chrono::steady_clock;

  py::handle callback_;
  Clock::time_point last_poll_ = Clock::now();
};

// Empty for None. The function must outlive the result.
std::function<double(std::span<const double>)> scorer_of(py::handle function);

// Returns `job(executor)`, run without the GIL.
template <class Job>
auto run_native(int jobs, py::handle progress, const Job& job) {
  PythonMonitor monitor(progress);
  const ReleaseGil released;
  return job(Executor(jobs, &monitor));
}

void bind_objective(py::module_& module);
void bind_data(py::module_& module);
void bind_schema(py::module_& module);
void bind_team(py::module_& module);
void bind_model(py::module_& module);
void bind_kernel(py::module_& module);
void bind_tree(py::module_& module);
void bind_linear(py::module_& module);
void bind_blend(py::module_& module);
void bind_distribution(py::module_& module);
void bind_nystroem(py::module_& module);
void bind_explain(py::module_& module);
void bind_convert(py::module_& module);

}  // namespace condex::bindings
