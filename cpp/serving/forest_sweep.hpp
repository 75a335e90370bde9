// Predicts a batch by applying every split of every tree to a whole tile of rows.
//
// A set of rows is a bit for each, so one vector instruction handles 128 to 512 rows. Each input
// first becomes a few sets, from which the rows that any split sends right follow. A split then
// divides a leaf's set in two, and the leaves' sets are turned into a leaf's number for each row.
// That does many times the comparisons of a walk, in a fraction of its time. The cost grows with a
// tree's leaves, not its depth, and a tree may have at most 256.
#pragma once

#include <vector>

#include "serving/forest_rulers.hpp"
#include "simd/forest_loops.hpp"

namespace condex {

class ForestSweep {
 public:
  static bool suits(Trees trees);

  // `rulers` must outlive it.
  explicit ForestSweep(const ForestRulers& rulers);

  double nanoseconds(Index rows) const;
  void add_block(const Rows& rows, Range block, double* scores) const;

 private:
  // One ruler's sets of rows: its simd::RankSets, or one for each distinct set of levels.
  struct Sets {
    Index first = 0;
    Index count = 0;
    std::vector<simd::SetTests> tests;
  };

  void add_tile(const simd::SweepTile& tile, double* sums, double* scores) const;

  const ForestRulers* rulers_;
  std::vector<Sets> sets_;  // By ruler.
  // The first set is empty, and belongs to no ruler.
  Index set_count_ = 1;
  // The trees, as simd::SweepTrees describes them.
  std::vector<Index> step_starts_{0};
  std::vector<simd::SweepStep> steps_;
};

}  // namespace condex
