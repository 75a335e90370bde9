// Serves a forest by ForestWalk or ForestSweep, whichever is faster for the number of rows. Both
// add each output's trees to the score one by one in their order, so they give the same bits.

#include <algorithm>
#include <iterator>

#include "serving/engine.hpp"
#include "serving/forest_sweep.hpp"
#include "serving/forest_walk.hpp"

namespace condex {
namespace {

class ForestEngine final : public Engine {
 public:
  ForestEngine(const Forest& forest, Trees trees) : inputs_(forest, trees), walk_(inputs_) {
    if (ForestSweep::suits(trees)) sweep_ = std::make_unique<ForestSweep>(inputs_);
    sweeps_one_row_ = sweeps(1) && sweep_->serves_one_row();
  }

  bool sweeps_one_row() const { return sweeps_one_row_; }
  Index rulers() const { return sweep_ ? sweep_->rulers() : 0; }

  double nanoseconds_per_row() const override {
    constexpr Index kRows = simd::SweepTile::kMaxRows;
    return inputs_.leaves().nanoseconds() +
           (sweeps(kRows) ? sweep_->nanoseconds(kRows) / kRows : walk_.nanoseconds_per_row());
  }

  void add_block(const Rows& rows, Range block, double* scores) const override {
    if (sweeps(block.size())) return sweep_->add_block(rows, block, scores);
    walk_.add_block(rows, block, scores);
  }

  void add_row(const double* row, double* scores, Scratch& scratch) const override {
    if (sweeps_one_row_) return sweep_->add_row(row, scores, scratch);
    walk_.add_row(row, scores, scratch);
  }

 private:
  bool sweeps(Index rows) const {
    return sweep_ &&
           sweep_->nanoseconds(rows) < walk_.nanoseconds_per_row() * static_cast<double>(rows);
  }

  ForestInputs inputs_;
  ForestWalk walk_;
  std::unique_ptr<const ForestSweep> sweep_;  // Null if the trees are too large for it.
  bool sweeps_one_row_;
};

// Merged forests each bring their own thresholds and tables, and may together need more rulers than
// a sweep of one row has. Consecutive runs of their trees each need fewer. There are no engines if
// that does not help, or if it would more than double the rulers.
Engines engines_of_runs(const Forest& forest, Index rulers) {
  Engines engines;
  for (Trees rest = forest.trees; !rest.empty();) {
    const Trees run = ForestSweep::longest_run(rest);
    if (run.empty() || std::ssize(engines) * ForestSweep::kMaxRowRulers > 2 * rulers) return {};
    auto engine = std::make_unique<ForestEngine>(forest, run);
    if (engines.empty() && !engine->sweeps_one_row()) return {};
    engines.push_back(std::move(engine));
    rest = rest.subspan(run.size());
  }
  return engines;
}

}  // namespace

void add_engines(const Forest& forest, Engines& engines) {
  auto whole = std::make_unique<ForestEngine>(forest, forest.trees);
  Engines runs;
  if (whole->rulers() > ForestSweep::kMaxRowRulers) runs = engines_of_runs(forest, whole->rulers());
  if (runs.empty()) runs.push_back(std::move(whole));
  std::ranges::move(runs, std::back_inserter(engines));
}

}  // namespace condex
