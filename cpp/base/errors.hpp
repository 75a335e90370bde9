// What the core throws. The bindings give each type its own Python exception or C error code.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace condex {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Data or parameters that cannot be used.
class InputError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// Bytes that are not a model that this release can read.
class FormatError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A job that needs more memory than the process may use.
class MemoryLimitError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws an `Error` whose message is the concatenated parts.
template <class Error = InputError, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(concat(parts...));
}

}  // namespace condex
