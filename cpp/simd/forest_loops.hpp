// Sends a vector of rows through one split at a time (serving/forest_sweep.hpp), or one row through
// a vector of splits at a time (serving/forest_bundles.hpp).
#pragma once

#include <array>
#include <cstdint>

#include "base/index.hpp"

namespace condex::simd {

// What stands for a missing value among ranks or levels.
inline constexpr std::uint8_t kMissingByte = 255;
// A leaf's number is a byte.
inline constexpr Index kMaxLeaves = 256;
// The most rows that are swept together. Their scores are padded to a multiple of kRowStep.
inline constexpr Index kTileRows = 512;
inline constexpr Index kRowStep = 8;

// A bit for each row of a tile, in an order that depends on the instruction set.
struct alignas(64) RowSet {
  std::array<std::uint8_t, kTileRows / 8> bytes;
};

// The sets of rows from which any test on ranks among some points is put together. A rank is above
// r if its upper half is above r's, or if that is not below r's and its lower half is above.
struct RankSets {
  static constexpr Index kHalf = 16;

  Index points;

  constexpr Index lowers() const { return points < kHalf ? points : kHalf; }
  constexpr Index uppers() const { return ceil_div(points, kHalf) + 1; }
  constexpr Index size() const { return lowers() + 2 * uppers(); }
  // The place of the rows whose lower half is above the rank's.
  static constexpr Index lower(Index rank) { return rank % kHalf; }
  // The place of those whose upper half is not below the rank's, and which are not missing if that
  // goes left. The next place has those whose upper half is above.
  constexpr Index upper(Index rank, bool missing_left) const {
    return lowers() + (missing_left ? uppers() : 0) + rank / kHalf;
  }
};

// Test t sends a byte right if bit t of its entry is set.
struct SetTests {
  static constexpr Index kSize = 64;

  std::array<std::uint64_t, 256> members;
};

// The ith step of a tree moves some rows of leaf `from` to the new leaf i + 1: those in the set
// after `upper`, and those in both `upper` and `lower`.
struct SweepStep {
  std::uint32_t upper;
  std::uint32_t lower;
  std::uint32_t from;
};

// Tree t has the steps from step_starts[t] up to step_starts[t + 1]. Its leaves' values start at
// values[value_starts[t]].
struct SweepTrees {
  const Index* step_starts;
  const SweepStep* steps;
  const double* values;
  const Index* value_starts;
};

struct SweepTile {
  const RowSet* sets;
  Index rows;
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

  // A row goes right if its rank at the place, less 128, is above the signed threshold.
  Bytes places;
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
  Index places;
};

// Up to 255 increasing points, padded with infinity, for a search in two steps.
struct alignas(64) Ladder {
  static constexpr Index kRun = 16;

  std::array<double, kRun> run_ends;  // The last point of each run.
  std::array<double, kRun * kRun> points;
};

struct ForestLoops {
  // These write sets of rows from a lane, which has a byte for each of kTileRows rows.
  void (*rank_sets)(RankSets places, const std::uint8_t* lane, Index rows, RowSet* sets);
  void (*test_sets)(const SetTests* tests, Index count, const std::uint8_t* lane, Index rows,
                    RowSet* sent_right);
  // Adds the trees of a range, in order, to `stride` scores for each row. Each leaf has as many
  // values: one, or a multiple of `doubles_per_register`.
  void (*sweep)(const SweepTrees& trees, Range range, SweepTile tile, Index stride, double* scores);
  // Adds, in order, the `stride` values that start at each place to one row's scores.
  void (*add_vectors)(const double* values, const Index* places, Index count, Index stride,
                      double* scores);
  Index doubles_per_register;

  // The rest need AVX2, AVX-512 or NEON, and are otherwise null.

  // Writes the leaf that one row reaches in each tree, and up to kSlots more bytes. The row has
  // kMaxLanes lanes, and also goes right at each bundle's slots that have a bit in `sent_right`.
  void (*descend)(const BundledTrees& trees, const std::uint8_t* row,
                  const std::uint64_t* sent_right, std::uint8_t* leaves);
  // The same from bundles of steps, in place of `descend` where a register cannot hold a bundle.
  // The row is kMaxLanes / 2 ranks, and `sent_right` is all zeros unless `has_sets`.
  void (*advance)(const StepBundles& trees, const std::uint8_t* row,
                  const std::uint64_t* sent_right, bool has_sets, std::uint8_t* leaves);
  // Writes the number of points in the ith ladder that are below values[places[i]], or
  // kMissingByte.
  void (*climb)(const Ladder* ladders, const std::uint8_t* places, Index count,
                const double* values, std::uint8_t* ranks);
  // Writes the number of points below each value, or `missing` for NaN. The points are rounded, in
  // a search tree of at most eight levels as in data/cuts.hpp, and then as many in order. False if
  // a value rounds to one of them, so that its rank is in doubt, or if there are too few values.
  bool (*rough_ranks)(const float* tree, int depth, const double* values, Index count,
                      std::uint8_t missing, std::uint8_t* ranks);
};

}  // namespace condex::simd
