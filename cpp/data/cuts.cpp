#include "data/cuts.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "simd/loops.hpp"

namespace condex {

Cuts::Cuts(std::vector<double> points)
    : points_(std::move(points)),
      tree_(std::bit_ceil(points_.size() + 1), std::numeric_limits<std::uint64_t>::max()),
      rounded_tree_(2 * tree_.size(), INFINITY),
      depth_(std::countr_zero(tree_.size())) {
  for (std::size_t i = 1; i <= points_.size(); ++i) {
    const std::size_t at = (tree_.size() + i) >> (std::countr_zero(i) + 1);
    tree_[at] = ordered_key(points_[i - 1]);
    // The vector loop takes the tree and then the points in order, with no negative zero.
    rounded_tree_[at] = rounded_tree_[tree_.size() + i - 1] =
        static_cast<float>(points_[i - 1]) + 0.0F;
  }
}

// Several searches advance in step and without branches, so that their loads overlap.
template <int kCount>
void Cuts::rank_together(const double* values, std::uint8_t missing, std::uint8_t* ranks) const {
  const std::uint64_t* tree = tree_.data();
  std::array<std::uint64_t, kCount> keys;
  std::array<std::uint64_t, kCount> at;
  for (int i = 0; i < kCount; ++i) {
    keys[i] = ordered_key(values[i]);
    at[i] = 1;
  }
  for (int level = 0; level < depth_; ++level) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) at[i] += at[i] + (tree[at[i]] < keys[i] ? 1 : 0);
  }
  const std::uint64_t first = std::uint64_t{1} << depth_;
  for (int i = 0; i < kCount; ++i) {
    ranks[i] = std::isnan(values[i]) ? missing : static_cast<std::uint8_t>(at[i] - first);
  }
}

void Cuts::rank(const double* values, Index count, std::uint8_t missing,
                std::uint8_t* ranks) const {
  constexpr int kTogether = 8;
  // Rounding keeps the order of numbers that it does not make equal.
  const auto rough_ranks = count >= kTogether ? simd::loops().forest.rough_ranks : nullptr;
  if (rough_ranks != nullptr &&
      rough_ranks(rounded_tree_.data(), depth_, values, count, missing, ranks))
    return;
  Index i = 0;
  for (; i + kTogether <= count; i += kTogether) {
    rank_together<kTogether>(values + i, missing, ranks + i);
  }
  for (; i < count; ++i) ranks[i] = rank(values[i], missing);
}

std::uint8_t Cuts::rank(double value, std::uint8_t missing) const {
  std::uint8_t result = 0;
  rank_together<1>(&value, missing, &result);
  return result;
}

}  // namespace condex
