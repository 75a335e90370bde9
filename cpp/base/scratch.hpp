// Working memory for one call. It lives on the stack, and turns to the heap only for what does not
// fit, so that predicting one row allocates nothing.
#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>

#include "base/index.hpp"

namespace condex {

class Scratch {
 public:
  static constexpr std::size_t kStackBytes = std::size_t{48} * 1024;

  // User-provided, so that `Scratch{}` does not clear the buffer.
  Scratch() : arena_(stack_.data(), stack_.size(), std::pmr::new_delete_resource()) {}

  // Uninitialized room for `count` values, valid while the Scratch lives.
  template <class T>
  T* take(Index count) {
    return static_cast<T*>(arena_.allocate(count * sizeof(T), kAlignment));
  }

 private:
  static constexpr std::size_t kAlignment = 64;

  alignas(kAlignment) std::array<std::byte, kStackBytes> stack_;
  std::pmr::monotonic_buffer_resource arena_;
};

}  // namespace condex
