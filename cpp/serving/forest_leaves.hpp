// The order in which a forest's engines add its trees, and the values of their leaves.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/aligned.hpp"
#include "model/forest.hpp"

namespace condex {

using Trees = std::span<const Tree>;

// Consecutive trees that add to the same outputs.
struct TreeGroup {
  Range trees;
  Index output;
  Index outputs;
  // From one leaf's values to the next's. A vector is padded with zeros to whole registers.
  Index stride;
};

// A tree as a sequence of splits. The rows that go left at one keep their leaf's number, and those
// that go right at the ith get the number i + 1.
struct SplitOrder {
  explicit SplitOrder(const Tree& tree);

  // The nodes that split, breadth first, so that few depend on the one just before.
  std::vector<std::int32_t> splits;
  // For each node, the number of its leftmost leaf.
  std::vector<std::int32_t> numbers;
};

// The trees must outlive it.
class ForestLeaves {
 public:
  explicit ForestLeaves(Trees trees);

  // Reordered into few groups, but each output's trees keep their order.
  std::span<const Tree* const> trees() const { return trees_; }
  std::span<const TreeGroup> groups() const { return groups_; }
  Index max_stride() const { return max_stride_; }
  // What adding the vectors takes for one row.
  double nanoseconds() const { return nanoseconds_; }

  // A leaf's values start at values()[starts()[tree] + its number · stride].
  const double* values() const { return values_.data(); }
  const Index* starts() const { return starts_.data(); }

  // Adds one row's leaves, from their numbers. `sums` has room for the largest stride.
  void add(const std::uint8_t* numbers, double* sums, double* scores) const;
  // Adds, in order, the group's vectors that start at these places in `values()` to a row's scores.
  void add_vectors(const TreeGroup& group, std::span<const Index> places, double* sums,
                   double* scores) const;

 private:
  std::vector<const Tree*> trees_;
  std::vector<TreeGroup> groups_;
  std::vector<Index> starts_;
  AlignedVector<double> values_;
  Index max_stride_ = 1;
  double nanoseconds_ = 0;
};

}  // namespace condex
