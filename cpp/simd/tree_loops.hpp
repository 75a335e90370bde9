// The inner loops of tree growing. They work on integer sums, which tree/sums.hpp explains.
//
// A *cell* holds the sums of some rows, or one row's own terms. Its first word has the count in the
// low half and the gradient in the high half. A wide cell has a second word, for the curvature.
#pragma once

#include <cstdint>

#include "base/index.hpp"

namespace condex::simd {

using CellWord = std::uint64_t;
// A row's number within its block.
using RowId = std::uint16_t;

// Loops may read this many items past the end of a list of rows, bins or cells.
inline constexpr Index kReadAhead = 24;
// A panel of bytes is added in strips of at most this many slots, whose histograms about fill the
// first cache level.
inline constexpr Index kStripWidth = 16;
// The distance between features' cells in a panel's histogram. It is no power of two, so that the
// features' first bins do not compete for the same sets of the cache.
inline constexpr Index kPanelCells = 264;
// Adding this to a double leaves the nearest integer in the low bits of the mantissa.
inline constexpr double kRounder = 0x1.8p52;

// Some of a block's rows, and the cells of all of them.
struct RowList {
  const RowId* rows;
  Index size;
  const CellWord* cells;
};

// The lists of cells to which the rows of a sparse panel add.
struct SparsePanel {
  const std::uint32_t* row_starts;
  const std::uint32_t* cells;
};

// Sums of weighted derivatives before rounding.
struct Magnitudes {
  double gradient = 0;  // Of absolute values.
  double squared_gradient = 0;
  double curvature = 0;
};

struct Rounding {
  double gradient_scale;
  double curvature_scale;
  // Row i rounds up or down by the fraction `dither + i · kDitherStep` of 2⁶⁴.
  std::uint64_t dither;
  static constexpr std::uint64_t kDitherStep = 0x9e3779b97f4a7c15U;
};

// What the search for one leaf's best threshold needs, in the units of the integer sums.
struct ScanRules {
  std::int32_t count;
  std::int32_t gradient;
  std::int32_t curvature;
  std::int32_t min_count;
  std::int32_t min_curvature;
  float l2;
};

// With a and b the two sides' shares of the penalized curvature, and G and H their gradients, the
// score is (G·b − H·a)² / (a·b). The gain increases with it, and it loses nothing to cancellation.
struct ScanResult {
  float score;
  std::int32_t bin;
};

// The loops for cells of one width.
struct CellLoops {
  // Makes the cells of `count` rows, a multiple of 4.
  Magnitudes (*round)(const double* gradients, const double* curvatures, Index count,
                      Rounding rounding, CellWord* cells);
  // Adds each row's cell to `total`, and to the histograms of the `width` slots of a panel.
  void (*add_dense)(RowList list, const std::uint8_t* bins, Index width, CellWord* histogram,
                    CellWord* total);
  void (*add_sparse)(RowList list, SparsePanel panel, CellWord* histogram, CellWord* total);
  // From one feature's bins to its cumulative cells. Those from `skipped` on are counted down from
  // the total, so that bin need not have been filled.
  void (*accumulate)(const CellWord* bins, Index count, Index skipped, const CellWord* total,
                     CellWord* out);
  // Among the splits whose left side is `base` plus one of the `cumulative` cells, the first with
  // the highest score. If none scores above `floor`, the bin is -1.
  ScanResult (*scan)(const CellWord* cumulative, Index bins, const CellWord* base,
                     const ScanRules& rules, float floor);
};

struct TreeLoops {
  CellLoops narrow;
  CellLoops wide;
  // out = a + b and out = a − b, word by word.
  void (*add)(const CellWord* a, const CellWord* b, Index words, CellWord* out);
  void (*subtract)(const CellWord* a, const CellWord* b, Index words, CellWord* out);
  // Moves the rows for which goes_right[column[row]] is 1 to the end, keeping both sides in order,
  // and returns how many stay. `spare` has room for size + kReadAhead rows.
  Index (*partition)(RowId* rows, Index size, const std::uint8_t* column,
                     const std::uint8_t* goes_right, RowId* spare);
  // Sorts at most 256 distinct keys, by counting the keys below each.
  void (*sort_distinct)(const std::int32_t* keys, Index count, std::int32_t* sorted);

  const CellLoops& cells(Index words) const { return words == 1 ? narrow : wide; }
};

}  // namespace condex::simd
