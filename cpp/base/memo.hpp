// Holds one value that is made on first use.
//
// It takes no lock, which a fork could copy while another thread holds it. Threads that ask at the
// same moment may each make a value, and all of them get the one that was finished first.
#pragma once

#include <atomic>
#include <memory>
#include <type_traits>

namespace condex {

class Memo {
 public:
  Memo() = default;
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo() { delete entry_.load(); }

  // Every call must pass a function with the same type of result.
  template <class Make>
  const auto& get(const Make& make) const {
    using Typed = EntryOf<std::invoke_result_t<Make>>;
    const Entry* entry = entry_.load(std::memory_order_acquire);
    if (entry == nullptr) [[unlikely]] {
      auto made = std::make_unique<Typed>(make);
      if (entry_.compare_exchange_strong(entry, made.get())) entry = made.release();
    }
    return static_cast<const Typed*>(entry)->value;
  }

 private:
  struct Entry {
    virtual ~Entry() = default;
  };
  template <class T>
  struct EntryOf final : Entry {
    explicit EntryOf(const auto& make) : value(make()) {}
    T value;
  };

  mutable std::atomic<const Entry*> entry_ = nullptr;
};

}  // namespace condex
