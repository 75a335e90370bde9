// Sums of gradients and curvatures as integers, which add up to the same bits in any order.
//
// Each round scales the derivatives so that their absolute values total at most 2³⁰, and rounds
// them up or down at random, without bias. No sum over fewer than 2³⁰ rows can then overflow 32
// bits. Scaling by the total, not the largest, keeps an outlier from erasing the other rows.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "base/aligned.hpp"
#include "simd/tree_loops.hpp"

namespace condex::tree {

using simd::CellWord;
using simd::RowId;

inline constexpr Index kMaxRows = (1U << 30U) - 1;

// The power of two that brings a total to between 2²⁹ and 2³⁰.
inline double scale_for(double total) {
  constexpr int kSmallestExponent = -900;
  return std::ldexp(1.0, 29 - std::max(kSmallestExponent, std::ilogb(total)));
}

// What a round multiplies one output's derivatives by.
struct Scales {
  double gradient = 1;
  double curvature = 1;

  bool operator==(const Scales&) const = default;
};

struct Sums {
  std::int32_t count = 0;
  std::int32_t gradient = 0;
  std::int32_t curvature = 0;

  // A narrow cell is for rows whose curvature is always one.
  static Sums of_cell(const CellWord* cell, Index words) {
    return {static_cast<std::int32_t>(cell[0]), static_cast<std::int32_t>(cell[0] >> 32U),
            static_cast<std::int32_t>(cell[words - 1])};
  }

  std::array<CellWord, 2> wide_cell() const {
    const auto word = [](std::int32_t value) {
      return CellWord{static_cast<std::uint32_t>(value)};
    };
    return {word(count) | word(gradient) << 32U, word(curvature)};
  }

  friend Sums operator+(Sums a, Sums b) {
    return {a.count + b.count, a.gradient + b.gradient, a.curvature + b.curvature};
  }
  friend Sums operator-(Sums a, Sums b) {
    return {a.count - b.count, a.gradient - b.gradient, a.curvature - b.curvature};
  }
};

// For each bin of each feature, the cell of a leaf's rows in that bin *and those before it*.
// Histograms of disjoint rows add, and a child's is its parent's less its sibling's.
using Histogram = AlignedVector<CellWord>;

}  // namespace condex::tree
