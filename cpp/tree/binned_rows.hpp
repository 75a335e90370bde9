// The bins of a block of rows, stored twice: by column to divide rows at a split, and row by row in
// panels to fill histograms.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "tree/features.hpp"
#include "tree/sums.hpp"

namespace condex::tree {

class BinnedRows {
 public:
  static constexpr Index kMaxRows = Index{std::numeric_limits<RowId>::max()} + 1;

  BinnedRows() = default;
  // Held-out rows get no panels. `features` must outlive it.
  BinnedRows(const Features& features, const Dataset& data, Role role, Range range);

  // A feature's bin in each row. A sparse feature is written out to `buffer`.
  const std::uint8_t* column(Index feature, std::vector<std::uint8_t>& buffer) const;

  // Adds the listed rows to a panel's bins and to `total`. In `bins`, a dense panel's slots lie
  // simd::kPanelCells apart, and a sparse panel's features as they do in a Histogram.
  void add(Index panel, const simd::CellLoops& loops, simd::RowList list, CellWord* bins,
           CellWord* total) const;

 private:
  struct Entry {
    std::uint32_t feature;
    RowId row;
    std::uint8_t bin;
  };

  void read_columns(const Dataset& data, Role role, Range range, std::vector<Entry>& entries);
  void read_stored(const Rows& rows, Range range, std::vector<Entry>& entries);
  void store_by_feature(const std::vector<Entry>& entries);
  void fill_dense_panels();
  void fill_sparse_panels();

  const Features* features_ = nullptr;
  Index rows_ = 0;
  std::vector<std::uint8_t> columns_;
  std::vector<AlignedVector<std::uint8_t>> dense_panels_;
  // The sparse features' entries by feature, and by panel and row.
  std::vector<std::uint32_t> feature_starts_;
  std::vector<RowId> entry_rows_;
  std::vector<std::uint8_t> entry_bins_;
  std::vector<std::uint32_t> row_starts_;
  std::vector<std::uint32_t> entry_cells_;
};

}  // namespace condex::tree
