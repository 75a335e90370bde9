// Working memory for one call. It lives on the stack. What does not fit goes in blocks that the
// thread keeps for its next call, so that predicting row after row allocates nothing.
#pragma once

#include <array>
#include <cstddef>
#include <forward_list>
#include <memory>

#include "base/index.hpp"

namespace condex {

class Scratch {
 public:
  static constexpr std::size_t kStackBytes = std::size_t{48} * 1024;

  // User-provided, so that `Scratch{}` does not clear the buffer.
  Scratch() noexcept {}  // NOLINT(modernize-use-equals-default)
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (!borrowed_.empty()) return_blocks();
  }

  // Uninitialized room for `count` values, aligned to a cache line and valid while the Scratch
  // lives.
  template <class T>
  T* take(Index count) {
    const Index lines = ceil_div(count * Index{sizeof(T)}, sizeof(Line));
    if (lines > std::ssize(stack_) - used_) return reinterpret_cast<T*>(borrow(lines));
    used_ += lines;
    return reinterpret_cast<T*>(stack_.data() + used_ - lines);
  }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  struct Block {
    Index size = 0;
    std::unique_ptr<Line[]> lines;  // NOLINT(modernize-avoid-c-arrays): a vector would clear them.
  };
  using Blocks = std::forward_list<Block>;

  static Blocks& spare_blocks();
  Line* borrow(Index lines);
  void return_blocks() noexcept;

  std::array<Line, kStackBytes / sizeof(Line)> stack_;
  Index used_ = 0;
  Blocks borrowed_;
};

}  // namespace condex
