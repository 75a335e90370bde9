// Finds one row's leaves by applying every split of every tree to it, 64 splits at a time.
//
// It is ForestSweep turned on its side, and takes that class's steps and lanes. A vector holds one
// byte of each split, and a permutation fetches the row's lane for each. Nothing branches and no
// load waits for another, so it takes a fraction of a walk's time. It needs AVX-512.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/scratch.hpp"
#include "simd/forest_loops.hpp"

namespace condex {

class ForestBundles {
 public:
  struct Work {
    std::array<std::uint8_t, simd::SplitBundle::kMostLanes> lanes;  // For the caller to fill.
    std::uint64_t* sent_right;
    std::uint8_t* leaves;
  };

  static bool suits(const simd::SweepTrees& trees, Index count, Index lanes);

  ForestBundles(const simd::SweepTrees& trees, Index count);

  double nanoseconds() const;
  Work work(Scratch& scratch) const;
  // Each tree's leaf, as the steps number them.
  const std::uint8_t* find_leaves(const Work& work) const;

 private:
  // The slots that test one category, as a word of bits for each bundle.
  struct Category {
    Index lane;
    std::vector<std::uint64_t> slots;
  };

  Index size() const { return std::ssize(bundles_); }
  void add_tree(const simd::SweepTrees& trees, Index tree, Index first_slot);
  void add_set(const simd::ByteSet& set, Index lane, Index slot);

  Index trees_;
  std::vector<simd::SplitBundle> bundles_;
  std::vector<std::uint64_t> roots_;
  int doublings_ = 0;
  std::vector<Category> categories_;
  // For each level in turn, a word for each bundle: the slots whose set has that level.
  std::vector<std::uint64_t> members_;
};

}  // namespace condex
