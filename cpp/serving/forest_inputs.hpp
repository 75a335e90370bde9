// Some of a forest's trees, and the features that they use, which may be few of a wide table's.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "data/rows.hpp"
#include "serving/forest_leaves.hpp"

namespace condex {

struct ForestInput {
  Index feature;
  Index column;
  const LevelTable* table;  // Or null.
  bool has_levels;          // Whether it is split by level sets.

  // The feature, from the coded value of its column.
  double operator()(double coded) const { return table != nullptr ? (*table)(coded) : coded; }
};

// Inputs are numbered in the order of their columns. The forest must outlive it.
class ForestInputs {
 public:
  ForestInputs(const Forest& forest, Trees trees);

  const ForestLeaves& leaves() const { return leaves_; }
  std::span<const Tree* const> trees() const { return leaves_.trees(); }
  // Of the whole forest.
  Index outputs() const { return outputs_; }

  Index size() const { return std::ssize(inputs_); }
  const ForestInput& operator[](Index input) const { return inputs_[input]; }
  Index input_of(Index feature) const { return input_of_[feature]; }

  // Each input's value in a coded row.
  void read(const double* row, double* values) const {
    for (std::size_t i = 0; i < columns_.size(); ++i) values[i] = row[columns_[i]];
    for (const std::int32_t input : looked_up_) values[input] = inputs_[input](values[input]);
  }
  // Calls `visit(i, values)` with those of the range's ith row.
  void for_rows(const Rows& rows, Range range, FunctionRef<void(Index, const double*)> visit) const;

  // An input's value where a sparse table stores nothing.
  double absent(Index input, const Rows& rows) const {
    return inputs_[input](rows.code(inputs_[input].column, rows.schema().absent()));
  }
  // Calls `visit(i, input, value)` for what a sparse table stores in the range's ith row.
  template <class Visitor>
  void for_entries(const Rows& rows, Range range, const Visitor& visit) const {
    rows.for_entries(range, [&](Index i, Index column, double coded) {
      for (Index input = column_starts_[column]; input < column_starts_[column + 1]; ++input) {
        visit(i, input, inputs_[input](coded));
      }
    });
  }

 private:
  ForestLeaves leaves_;
  Index outputs_;
  std::vector<ForestInput> inputs_;
  // Compact, since one row reads them: each input's column, and the inputs that have tables.
  std::vector<std::int32_t> columns_;
  std::vector<std::int32_t> looked_up_;
  std::vector<std::int32_t> input_of_;
  std::vector<std::int32_t> column_starts_;
};

}  // namespace condex
