// The index type, and ranges of it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <ranges>

namespace condex {

using Index = std::ptrdiff_t;

// How the core writes a missing value.
inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

// The indices from `begin` up to, but not including, `end`.
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }
  constexpr Index blocks(Index block_size) const { return ceil_div(size(), block_size); }
  constexpr Range block(Index number, Index block_size) const {
    const Index first = begin + number * block_size;
    return {first, std::min(end, first + block_size)};
  }
  // The blocks in order.
  constexpr auto split(Index block_size) const {
    return std::views::transform(std::views::iota(Index{0}, blocks(block_size)),
                                 [*this, block_size](Index i) { return block(i, block_size); });
  }
};

}  // namespace condex
