// What trees may split on, how it is binned, and where its bins lie in a histogram.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "data/cuts.hpp"
#include "data/dataset.hpp"
#include "data/target_statistics.hpp"
#include "model/forest.hpp"
#include "tree/options.hpp"

namespace condex::tree {

// The rows from which bins are chosen.
inline constexpr Index kSampleRows = 1U << 17U;
// Rows are read, and their floating-point sums are taken, this many at a time.
inline constexpr Index kTile = 256;

// Training rows see target statistics of the other folds, and held-out rows those of all.
enum class Role : std::uint8_t { training, held_out };

// A number cut into bins, a category with a bin for each level, or one output's target statistic of
// a category that has too many levels for that. One more bin, the last, is for missing values.
struct Feature {
  Index column = 0;
  Index described_as = 0;  // Its number in a Forest.
  bool has_levels = false;
  bool is_calendar_part = false;
  int monotone = 0;
  Cuts cuts{};
  std::shared_ptr<const TargetStatistics> statistics{};
  Index output = 0;

  std::uint8_t missing_bin = 0;
  // The bin of zero, which a sparse panel leaves out, and the share of the rows outside it.
  std::uint8_t zero_bin = 0;
  double density = 1;
  Index first_cell = 0;
  // In a dense panel, its bin times `stride` is a term of the byte at this slot.
  Index slot = 0;
  Index stride = 1;

  Index cells() const { return missing_bin + 1; }

  // The values in a range of rows: coded ones, or target statistics.
  void read(const Dataset& data, Role role, Range range, double* out) const;
  void bin(const double* values, Index count, std::uint8_t* bins) const;
};

// Consecutive features whose bins are stored together, row by row. A row of a dense panel has a
// byte for each slot. Features with few bins share one, as its digits, and so cost a single
// addition.
struct Panel {
  Range features;
  bool sparse;
  // The number of values that each slot's byte can have.
  std::vector<Index> slots{};
};

class Features {
 public:
  // Columns that could never be split are left out. Which ones are stored sparsely depends on their
  // values, not on the table's format, and has no effect on the trees.
  Features(const Dataset& data, const Options& options, const Executor& executor);

  Index size() const { return std::ssize(features_); }
  const Feature& operator[](Index feature) const { return features_[feature]; }
  // The features before this one are dense, and the rest are sparse.
  Index first_sparse() const { return first_sparse_; }
  // Dense panels, then sparse ones; never empty.
  const std::vector<Panel>& panels() const { return panels_; }
  // The cells in a histogram, and the cells to which a typical row adds.
  Index cells() const { return cells_; }
  double cells_per_row() const { return cells_per_row_; }
  // How many standard deviations the highest of the categories' chance gains exceeds their mean by.
  double highest_chance() const { return highest_chance_; }
  // The feature that is a column itself, or -1.
  Index of_column(Index column) const { return of_column_[column]; }
  const std::vector<LevelTable>& tables() const { return tables_; }

 private:
  void add_candidates(const Dataset& data, const Options& options, const Executor& executor);
  void fill_dense_panels(Index width);
  void lay_out(Index rows_per_thread);

  std::vector<Feature> features_;
  std::vector<LevelTable> tables_;
  std::vector<Panel> panels_;
  std::vector<std::int32_t> of_column_;
  Index first_sparse_ = 0;
  Index cells_ = 0;
  double cells_per_row_ = 0;
  double highest_chance_ = 0;
};

}  // namespace condex::tree
