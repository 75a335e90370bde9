// Finds one row's leaves by applying every split of every tree to it, 64 splits at a time.
//
// It is ForestSweep turned on its side, and takes that class's steps and lanes. A bundle holds one
// byte of each split in its slots, and permutations fetch the row's lane for each. Nothing branches
// and no load waits for another, so it takes a fraction of a walk's time. How the splits are
// bundled depends on the permutations that the instruction set has.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/scratch.hpp"
#include "simd/forest_loops.hpp"

namespace condex {

class ForestBundles {
 public:
  struct Work {
    std::array<std::uint8_t, simd::SplitBundle::kMaxLanes> lanes;  // For the caller to fill.
    std::uint64_t* sent_right;
    std::uint8_t* leaves;
  };

  // Null if the trees or the instruction set do not suit.
  static std::unique_ptr<const ForestBundles> of(const simd::SweepTrees& trees, Index count,
                                                 Index lanes);
  virtual ~ForestBundles() = default;

  double nanoseconds() const;
  Work work(Scratch& scratch) const;
  // Each tree's leaf, as the steps number them.
  const std::uint8_t* find_leaves(const Work& work) const;

 protected:
  ForestBundles(Index trees, Index bundles, double nanoseconds_per_bundle)
      : trees_(trees), size_(bundles), nanoseconds_per_bundle_(nanoseconds_per_bundle) {}

  Index size() const { return size_; }
  // The threshold for a step in a slot. One that tests a set passes through Work::sent_right alone.
  std::uint8_t add_test(const simd::SweepTrees& trees, const simd::SweepStep& step, Index slot);

 private:
  // The slots of one bundle that test one category, as bits.
  struct Tests {
    Index bundle;
    std::uint64_t slots;
  };
  // Most categories are tested in few of the bundles, which are listed in order.
  struct Category {
    Index lane;
    std::vector<Tests> tests;
  };

  virtual void apply(const Work& work) const = 0;

  Index trees_;
  Index size_;
  double nanoseconds_per_bundle_;
  std::vector<Category> categories_;
  // For each level in turn, a word for each bundle: the slots whose set has that level.
  std::vector<std::uint64_t> members_;
};

}  // namespace condex
