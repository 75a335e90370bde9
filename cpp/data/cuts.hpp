// Turns numbers into bytes: the ranks that they have among a few sorted cut points.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace condex {

// An integer that compares as the number does, with both zeros equal. No number's key is 0 or the
// largest integer, which leaves those free for missing values.
inline std::uint64_t ordered_key(double number) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63U;
  const auto bits = std::bit_cast<std::uint64_t>(number + 0.0);
  return bits ^ (-(bits >> 63U) | kSign);
}

// The number whose key this is.
inline double number_of(std::uint64_t key) {
  return std::bit_cast<double>(key >> 63U != 0 ? key << 1U >> 1U : ~key);
}

class Cuts {
 public:
  static constexpr Index kMaxPoints = 254;

  Cuts() = default;
  // At most kMaxPoints points, in increasing order.
  explicit Cuts(std::vector<double> points);

  Index size() const { return std::ssize(points_); }
  std::span<const double> points() const { return points_; }

  // The number of points below each value, or `missing` for NaN.
  void rank(const double* values, Index count, std::uint8_t missing, std::uint8_t* ranks) const;
  std::uint8_t rank(double value, std::uint8_t missing) const;

 private:
  template <int kCount>
  void rank_together(const double* values, std::uint8_t missing, std::uint8_t* ranks) const;

  std::vector<double> points_;
  // A complete search tree: the children of entry i are 2i and 2i + 1, and the root is entry 1.
  std::vector<std::uint64_t> tree_;
  std::vector<float> rounded_tree_;  // The same points, for the vector loop.
  int depth_ = 0;
};

}  // namespace condex
