// Which of a block's rows are in each part of a growing tree.
//
// All the rows make part 0. Dividing a part makes two more and leaves it as it was, so a division
// that the tree does not take up needs no undoing.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "simd/loops.hpp"
#include "tree/sums.hpp"

namespace condex::tree {

struct Division {
  Index part;
  // The part that the rows on the left make. Those on the right make the next.
  Index left;
  Index feature;
  std::array<std::uint8_t, 256> goes_right;  // 0 or 1 for each bin
};

class Partition {
 public:
  // Puts the rows below `size` for which `chosen(row)` holds in part 0.
  template <class Predicate>
  void reset(Index size, const Predicate& chosen) {
    rows_.resize(size + simd::kReadAhead);
    RowId* rows = rows_.data();
    Index kept = 0;
    for (Index row = 0; row < size; ++row) {
      rows[kept] = static_cast<RowId>(row);
      kept += chosen(row) ? 1 : 0;
    }
    parts_.assign(1, {0, kept});
  }

  // `spare` has room for the part's rows and simd::kReadAhead more.
  void divide(const Division& division, const std::uint8_t* column, RowId* spare) {
    const Range part = parts_[division.part];
    const Index middle =
        part.begin + simd::loops().tree.partition(rows_.data() + part.begin, part.size(), column,
                                                  division.goes_right.data(), spare);
    if (std::ssize(parts_) < division.left + 2) parts_.resize(division.left + 2);
    parts_[division.left] = {part.begin, middle};
    parts_[division.left + 1] = {middle, part.end};
  }

  // In increasing order until the part is divided, and followed in memory by simd::kReadAhead valid
  // rows.
  std::span<const RowId> rows(Index part) const {
    return std::span(rows_).subspan(parts_[part].begin, parts_[part].size());
  }

 private:
  std::vector<RowId> rows_;
  std::vector<Range> parts_;
};

}  // namespace condex::tree
