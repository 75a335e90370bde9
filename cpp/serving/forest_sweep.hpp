// Predicts a batch by applying every split of every tree to a whole tile of rows.
//
// Each input is first reduced to a *lane* of one byte a row: its rank among the thresholds that the
// forest uses, or its level. A row's place in a tree is a byte too, so one vector instruction
// handles 16 to 64 rows. That does many times the comparisons of a walk, in a fraction of its time.
// The cost grows with a tree's leaves, not its depth, and a tree may have at most 256.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/scratch.hpp"
#include "data/cuts.hpp"
#include "serving/forest_bundles.hpp"
#include "serving/forest_inputs.hpp"
#include "simd/forest_loops.hpp"

namespace condex {

class ForestSweep {
 public:
  // The most rulers with which one row can be swept.
  static constexpr Index kMaxRowRulers = simd::SplitBundle::kMaxLanes / 2;

  static bool suits(Trees trees);
  // The first trees, as many as need no more than kMaxRowRulers.
  static Trees longest_run(Trees trees);

  // `inputs` must outlive it.
  explicit ForestSweep(const ForestInputs& inputs);

  Index rulers() const { return std::ssize(rulers_); }
  double nanoseconds(Index rows) const;
  void add_block(const Rows& rows, Range block, double* scores) const;

  // Whether ForestBundles can take the trees, which add_row needs. add_block then uses them for a
  // few rows.
  bool serves_one_row() const { return bundles_ != nullptr; }
  void add_row(const double* row, double* scores, Scratch& scratch) const;

 private:
  // Fills two lanes from one input. For a number they hold its rank among some of its thresholds,
  // with a missing value highest in the first and lowest in the second. For a category they hold
  // its level and that level's ByteSet::bit.
  struct Ruler {
    Index input;
    Cuts cuts;
  };

  simd::SweepTrees trees() const {
    return {step_starts_.data(), steps_.data(), sets_.data(), inputs_->leaves().values(),
            inputs_->leaves().starts()};
  }
  double nanoseconds_of_steps(Index rows) const;
  bool goes_row_by_row(Index rows) const;

  void add_rulers();
  void add_tree(const Tree& tree);
  simd::SweepStep step_for(const Tree& tree, const TreeNode& node);
  void measure(const Ruler& ruler, const double* values, Index count, std::uint8_t* lane) const;
  void measure_entries(const Rows& rows, Range tile, Index stride, std::uint8_t* lanes) const;
  void fill_lanes(const Rows& rows, Range tile, Index stride, std::uint8_t* lanes) const;
  void add_leaves(const std::uint8_t* leaves, double* sums, double* scores) const;
  void add_row_by_row(const Rows& rows, Range block, double* scores) const;

  const ForestInputs* inputs_;
  std::vector<Ruler> rulers_;
  std::vector<Index> ruler_starts_;  // By input.
  // The trees, as simd::SweepTrees describes them.
  std::vector<Index> step_starts_{0};
  std::vector<simd::SweepStep> steps_;
  std::vector<simd::ByteSet> sets_;
  // For one row. With the bundles, each ruler has a ladder of its cuts.
  std::unique_ptr<const ForestBundles> bundles_;
  std::vector<simd::Ladder> ladders_;
};

}  // namespace condex
