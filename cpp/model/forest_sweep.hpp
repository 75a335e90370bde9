// Predicts a batch by applying every split of every tree to a whole tile of rows.
//
// Each input is first reduced to a *lane* of one byte a row: its rank among the thresholds that the
// forest uses, or its level. A row's place in a tree is a byte too, so one vector instruction
// handles 16 or 32 rows. That does many times the comparisons of a walk, in a fraction of its time.
// The cost grows with a tree's leaves, not its depth, and a tree may have at most 256.
#pragma once

#include <cstdint>
#include <vector>

#include "data/cuts.hpp"
#include "model/forest_inputs.hpp"
#include "simd/forest_loops.hpp"

namespace condex {

class ForestSweep {
 public:
  static bool suits(const ForestDescription& forest);

  // `inputs` must outlive it.
  ForestSweep(const ForestDescription& forest, const ForestInputs& inputs);

  double nanoseconds(Index rows) const;
  void add_block(const Rows& rows, Range block, double* scores) const;

 private:
  // Fills two lanes from one input. For a number they hold its rank among some of its thresholds,
  // with a missing value highest in the first and lowest in the second. For a category they hold
  // its level and that level's ByteSet::bit.
  struct Ruler {
    Index input;
    Cuts cuts;
  };

  void add_rulers(const ForestDescription& forest);
  void add_tree(const Tree& tree);
  simd::SweepStep step_for(const Tree& tree, const TreeNode& node);
  void measure(const Ruler& ruler, const double* values, Index count, std::uint8_t* lane) const;
  void fill_lanes(const Rows& rows, Range tile, Index stride, std::uint8_t* lanes) const;

  const ForestInputs* inputs_;
  std::vector<Ruler> rulers_;
  std::vector<Index> ruler_starts_;  // By input.
  // The trees, output after output, as simd::SweepTrees describes them.
  std::vector<Index> output_starts_;
  std::vector<Index> step_starts_{0};
  std::vector<simd::SweepStep> steps_;
  std::vector<simd::ByteSet> sets_;
  std::vector<double> values_;
};

}  // namespace condex
