// The processes that run one fit in step, each on its own share of the rows.
//
// Every member runs the same code. Whatever depends on rows goes through one of these methods,
// which all members must call in the same order and which give all of them the same bits. So they
// take the same decisions and end with the same model. Call them only on the thread that started
// the job.
//
// This class is the team of one, which has nothing to exchange. How others talk is not the core's
// concern.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace condex {

class Team {
 public:
  static const Team& of_one() {
    static const Team team;
    return team;
  }

  virtual ~Team() = default;

  virtual bool has_others() const { return false; }
  // Each replaces the values by their sum or maximum over the members. Integers wrap around.
  virtual void sum(std::span<double> /*values*/) const {}
  virtual void sum(std::span<std::uint64_t> /*values*/) const {}
  virtual void maximize(std::span<double> /*values*/) const {}
  // Every member's message, in the members' order.
  virtual std::vector<std::string> share(std::string message) const { return {std::move(message)}; }

  double total(double value) const {
    sum({&value, 1});
    return value;
  }

  // Every member's values, one member after another.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> concatenate(std::vector<T> values) const {
    if (!has_others()) return values;
    const std::vector<std::string> messages =
        share({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
    values.clear();
    for (const std::string& message : messages) {
      const std::size_t done = values.size();
      values.resize(done + message.size() / sizeof(T));
      std::ranges::copy(message, reinterpret_cast<char*>(values.data() + done));
    }
    return values;
  }
};

}  // namespace condex
