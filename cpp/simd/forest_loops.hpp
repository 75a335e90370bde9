// Sends a tile of rows through trees, a vector of rows at a time. See model/forest_sweep.hpp.
#pragma once

#include <array>
#include <cstdint>

#include "base/index.hpp"

namespace condex::simd {

// A set of bytes in the form that a byte shuffle looks up: b is a member if
// masks[slot(b)] & bit(b) is not zero.
struct ByteSet {
  std::array<std::uint8_t, 32> masks;

  static constexpr unsigned slot(unsigned byte) { return (byte & 15U) | (byte >> 7U << 4U); }
  static constexpr std::uint8_t bit(unsigned byte) { return 1U << ((byte >> 4U) & 7U); }
};

// The ith step of a tree moves some of the rows in leaf `from` to the new leaf i + 1. `from` and
// `threshold` are repeated in all four bytes, which makes their broadcast a plain load.
struct SweepStep {
  std::uint32_t lane;
  std::uint32_t from;
  // Without a set, a row moves if its signed byte in the lane is above this.
  std::uint32_t threshold;
  // If not negative, a row moves if its byte is in this set. The next lane holds ByteSet::bit.
  std::int32_t set;
};

// Tree t has the steps from step_starts[t] up to step_starts[t + 1], at most 255 of them. Its
// leaves' values start at values[step_starts[t] + t].
struct SweepTrees {
  const Index* step_starts;
  const SweepStep* steps;
  const ByteSet* sets;
  const double* values;
};

// Lanes of `rows` bytes each, one after another.
struct SweepTile {
  static constexpr Index kRowStep = 32;
  static constexpr Index kMostRows = 256;

  const std::uint8_t* lanes;
  Index rows;  // A multiple of kRowStep.
};

struct ForestLoops {
  // Adds the trees of a range, in order, to one score for each row.
  void (*sweep)(const SweepTrees& trees, Range range, SweepTile tile, double* scores);
  // How long one step takes for one row.
  double nanoseconds_per_step;
};

}  // namespace condex::simd
