// Which columns may meet in one branch of a tree: those that lie together in one of the given sets.
// A derived feature lies in the sets that hold all of its input columns.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/schema.hpp"

namespace condex::tree {

class Interactions {
 public:
  // The numbers of the sets that hold every column of a branch, in increasing order.
  using Branch = std::vector<std::int32_t>;

  // With no sets, everything is allowed.
  Interactions(std::span<const std::vector<Index>> sets, const Schema& schema);

  bool constrains() const { return !root_.empty(); }
  const Branch& root() const { return root_; }
  // These take a column of the coded row.
  bool allows(const Branch& branch, Index column) const;
  Branch after_split(const Branch& branch, Index column) const;

 private:
  Branch root_;
  // For each column, the branch that has only that one.
  std::vector<Branch> of_column_;
};

}  // namespace condex::tree
