// Which of a block's rows are in each leaf of a growing tree.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "simd/loops.hpp"
#include "tree/sums.hpp"

namespace condex::tree {

// Divides a leaf. The rows that go left keep its number, and the others get the next unused one.
struct Division {
  Index leaf;
  Index feature;
  std::array<std::uint8_t, 256> goes_right;  // 0 or 1 for each bin
};

class Partition {
 public:
  // Puts the rows below `size` for which `chosen(row)` holds in leaf 0.
  template <class Predicate>
  void reset(Index size, const Predicate& chosen) {
    rows_.resize(size + simd::kReadAhead);
    RowId* rows = rows_.data();
    Index kept = 0;
    for (Index row = 0; row < size; ++row) {
      rows[kept] = static_cast<RowId>(row);
      kept += chosen(row) ? 1 : 0;
    }
    leaves_.assign(1, {0, kept});
  }

  // `spare` has room for the leaf's rows and simd::kReadAhead more.
  void divide(const Division& division, const std::uint8_t* column, RowId* spare) {
    const Range leaf = leaves_[division.leaf];
    const Index middle =
        leaf.begin + simd::loops().tree.partition(rows_.data() + leaf.begin, leaf.size(), column,
                                                  division.goes_right.data(), spare);
    leaves_[division.leaf].end = middle;
    leaves_.push_back({middle, leaf.end});
  }

  // In increasing order, and followed in memory by simd::kReadAhead valid rows.
  std::span<const RowId> rows(Index leaf) const {
    return std::span(rows_).subspan(leaves_[leaf].begin, leaves_[leaf].size());
  }

 private:
  std::vector<RowId> rows_;
  std::vector<Range> leaves_;
};

}  // namespace condex::tree
