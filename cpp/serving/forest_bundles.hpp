// Predicts one row by applying every split of every tree to it, 64 splits at a time.
//
// It is ForestSweep turned on its side. A bundle holds one byte of each split in its slots, and
// permutations fetch the row's byte for each. Nothing branches and no load waits for another, so it
// takes a fraction of a walk's time. How the splits are bundled depends on the permutations that
// the instruction set has.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/scratch.hpp"
#include "serving/forest_rulers.hpp"
#include "simd/forest_loops.hpp"

namespace condex {

class ForestBundles {
 public:
  static constexpr Index kMaxRulers = simd::SplitBundle::kMaxLanes / 2;

  // Null if the trees or the instruction set do not suit. `rulers` must outlive it.
  static std::unique_ptr<const ForestBundles> of(const ForestRulers& rulers);
  virtual ~ForestBundles() = default;

  double nanoseconds_per_row() const;
  void add_row(const double* row, double* scores, Scratch& scratch) const;
  void add_block(const Rows& rows, Range block, double* scores) const;

 protected:
  // A split sends right those rows of leaf `from` whose byte at `place` is above `rank`.
  struct Step {
    std::uint8_t place;
    std::uint8_t rank;
    bool missing_left;
    std::uint8_t from;
  };

  ForestBundles(const ForestRulers& rulers, Index bundles, double nanoseconds_per_bundle);

  Index size() const { return size_; }
  // The tree's splits in order, of which the ith gets the slot `first + i · stride`. One that tests
  // a set has nothing above its rank, and passes through `sent_right` alone.
  std::vector<Step> add_steps(const Tree& tree, Index first, Index stride);

 private:
  // The slots of one bundle that test one category, as bits.
  struct Tests {
    Index bundle;
    std::uint64_t slots;
  };
  // Most categories are tested in few of the bundles, which are listed in order.
  struct Category {
    Index input;
    std::vector<Tests> tests;
  };
  struct Work {
    std::uint64_t* sent_right;
    std::uint8_t* leaves;
    double* sums;
  };

  // Writes each tree's leaf, and up to a bundle's worth of bytes more. `sent_right` has a word for
  // each bundle, and all are zero unless `has_sets`.
  virtual void find_leaves(const std::uint8_t* ranks, const std::uint64_t* sent_right,
                           bool has_sets, std::uint8_t* leaves) const = 0;

  void add_set(Index input, const LevelSet& right, Index slot);
  Work work(Scratch& scratch) const;
  // `values` has one for each input.
  void add(const double* values, const Work& work, double* scores) const;

  const ForestRulers* rulers_;
  Index size_;
  double nanoseconds_per_bundle_;
  // A row's bytes are those of the rulers of numbers, each with its input and a ladder of its cuts.
  std::vector<std::uint8_t> place_of_ruler_;
  std::vector<std::uint8_t> ladder_inputs_;
  std::vector<simd::Ladder> ladders_;
  std::vector<Category> categories_;
  // For each level in turn, a word for each bundle: the slots whose set sends that level right.
  // Without categories, one such row of zeros.
  std::vector<std::uint64_t> members_;
};

}  // namespace condex
