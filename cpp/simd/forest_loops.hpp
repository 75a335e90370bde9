// Sends a vector of rows through one split at a time (serving/forest_sweep.hpp), or one row through
// a vector of splits at a time (serving/forest_bundles.hpp).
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
// leaves' values start at values[value_starts[t]].
struct SweepTrees {
  const Index* step_starts;
  const SweepStep* steps;
  const ByteSet* sets;
  const double* values;
  const Index* value_starts;
};

// Lanes of `rows` bytes each, one after another.
struct SweepTile {
  static constexpr Index kRowStep = 64;
  static constexpr Index kMaxRows = 512;

  const std::uint8_t* lanes;
  Index rows;  // A multiple of kRowStep.
};

// The splits of one or more whole trees, each in a slot.
struct alignas(64) SplitBundle {
  static constexpr Index kSlots = 64;
  static constexpr Index kMaxLanes = 256;
  using Bytes = std::array<std::uint8_t, kSlots>;

  // A row goes right if its signed byte in the lane is above the threshold.
  Bytes lanes;
  Bytes thresholds;
  // A child's slot, or kSlots plus its number among the tree's leaves.
  Bytes left;
  Bytes right;
};

struct BundledTrees {
  const SplitBundle* bundles;
  const std::uint64_t* roots;  // For each bundle, a bit for each slot at which a tree starts.
  Index count;
  int doublings;  // No tree is deeper than two to this power.
};

// One step of each of kSlots trees, as SweepStep describes it.
struct alignas(64) StepBundle {
  using Bytes = SplitBundle::Bytes;

  // Lanes come in pairs, of which only the first is read.
  Bytes pairs;
  Bytes thresholds;
  Bytes from;
};

// Group g of kSlots trees has the bundles from starts[g] up to starts[g + 1].
struct StepBundles {
  const StepBundle* bundles;
  // For each bundle, all ones in the slots that send a missing number left. Most rows never read
  // these, and without them more bundles stay in the nearest cache.
  const StepBundle::Bytes* missing_left;
  const Index* starts;
  Index groups;
  Index pairs;  // Of lanes.
};

// Up to 255 increasing points, padded with infinity, for a search in two steps.
struct alignas(64) Ladder {
  static constexpr Index kRun = 16;

  std::array<double, kRun> run_ends;  // The last point of each run.
  std::array<double, kRun * kRun> points;
};

struct ForestLoops {
  // Adds the trees of a range, in order, to `stride` scores for each row. Each leaf has as many
  // values: one, or a multiple of `doubles_per_register`.
  void (*sweep)(const SweepTrees& trees, Range range, SweepTile tile, Index stride, double* scores);
  // Adds, in order, the `stride` values that start at each place to one row's scores.
  void (*add_vectors)(const double* values, const Index* places, Index count, Index stride,
                      double* scores);
  Index doubles_per_register;
  // How long one step takes for one row.
  double nanoseconds_per_step;

  // The rest need AVX2, AVX-512 or NEON, and are otherwise null.

  // Writes the leaf that one row reaches in each tree, and up to kSlots more bytes. The row has
  // kMaxLanes lanes, and also goes right at each bundle's slots that have a bit in `sent_right`.
  void (*descend)(const BundledTrees& trees, const std::uint8_t* row,
                  const std::uint64_t* sent_right, std::uint8_t* leaves);
  // The same from bundles of steps, in place of `descend` where a register cannot hold a bundle.
  void (*advance)(const StepBundles& trees, const std::uint8_t* row,
                  const std::uint64_t* sent_right, std::uint8_t* leaves);
  // Writes the number of points below each value, in a ladder of its own. NaN has none below it.
  void (*climb)(const Ladder* ladders, const double* values, Index count, std::uint8_t* ranks);
  // Writes the number of points below each value, or `missing` for NaN. The points are rounded, in
  // a search tree of at most eight levels as in data/cuts.hpp. False if a value rounds to one of
  // them, so that its rank is in doubt, or if there are too few values.
  bool (*rough_ranks)(const float* tree, int depth, const double* values, Index count,
                      std::uint8_t missing, std::uint8_t* ranks);
};

}  // namespace condex::simd
