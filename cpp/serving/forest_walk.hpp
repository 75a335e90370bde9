// Predicts one row at a time, by walking many trees in step.
//
// One tree's walk is a chain of dependent loads and unpredictable branches. Here a step has no
// branch, and several trees advance together, so that their loads overlap: first all of them to a
// typical depth, then those that have not reached a leaf. Numbers are compared as integer keys, of
// which each input has two: one in which a missing value is the lowest, and one in which it is the
// highest.
#pragma once

#include <cstdint>
#include <vector>

#include "base/aligned.hpp"
#include "base/scratch.hpp"
#include "serving/forest_inputs.hpp"

namespace condex {

class ForestWalk {
 public:
  // `inputs` must outlive it.
  explicit ForestWalk(const ForestInputs& inputs);

  static double nanoseconds_per_row(const ForestInputs& inputs);

  void add_row(const double* row, double* scores, Scratch& scratch) const;
  void add_block(const Rows& rows, Range block, double* scores) const;

 private:
  struct Node {
    // A threshold's key, the first bit of a set of levels that go right, a leaf's one value, or
    // the place of its vector in ForestLeaves.
    std::uint64_t operand;
    // Which of the row's keys to test. A leaf tests key 0, which is always 0.
    std::uint32_t key;
    // The left child, or the leaf itself.
    std::uint32_t left;
  };

  void add_tree(const Tree& tree, Index first_value, Index stride);

  void set_keys(Index input, double value, std::uint64_t* keys) const;
  template <bool kLevels>
  void find_leaves(const std::uint64_t* keys, Range trees, std::uint32_t* leaves) const;
  void add(const std::uint64_t* keys, double* sums, double* scores) const;

  const ForestInputs* inputs_;
  // Each input's first key. Those from `first_level_key_` on hold a level's code.
  std::vector<std::uint32_t> first_key_;
  std::uint32_t first_level_key_ = 0;
  Index keys_ = 1;
  AlignedVector<Node> nodes_;
  std::vector<std::uint64_t> level_bits_;
  std::vector<std::uint32_t> roots_;
  // Steps that every tree takes before any is asked whether it has finished.
  Index blind_passes_ = 1;
};

}  // namespace condex
