// Releasing and taking the GIL. Use these instead of pybind11's own.
//
// Python parks a daemon thread that resumes its saved state during or after exit. pybind11 and
// PyGILState_Ensure look that state up instead, find none after exit, and crash making a new one.
#pragma once

#include <pybind11/pybind11.h>

#include <optional>
#include <utility>

namespace condex::bindings {

// This thread's Python state, while a ReleaseGil has suspended it.
inline thread_local PyThreadState* suspended_state = nullptr;

class ReleaseGil {
 public:
  ReleaseGil() { suspended_state = state_; }
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;
  ~ReleaseGil() {
    suspended_state = nullptr;
    PyEval_RestoreThread(state_);
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class AcquireGil {
 public:
  AcquireGil() {
    if (state_ != nullptr) {
      PyEval_RestoreThread(state_);
    } else {
      unsuspended_.emplace();
    }
  }
  AcquireGil(const AcquireGil&) = delete;
  AcquireGil& operator=(const AcquireGil&) = delete;
  ~AcquireGil() {
    if (state_ != nullptr) suspended_state = PyEval_SaveThread();
  }

 private:
  PyThreadState* state_ = std::exchange(suspended_state, nullptr);
  // For a thread that holds the GIL already, or that Python did not start.
  std::optional<pybind11::gil_scoped_acquire> unsuspended_;
};

}  // namespace condex::bindings
