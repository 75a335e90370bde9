// Serves a forest by ForestWalk, ForestBundles or ForestSweep, whichever is fastest for the number
// of rows. All add each output's trees to the score one by one in their order, so they give the
// same bits.

#include <algorithm>
#include <iterator>

#include "serving/engine.hpp"
#include "serving/forest_bundles.hpp"
#include "serving/forest_sweep.hpp"
#include "serving/forest_walk.hpp"

namespace condex {
namespace {

class ForestEngine final : public Engine {
 public:
  ForestEngine(const Forest& forest, Trees trees) : inputs_(forest, trees) {
    row_nanoseconds_ = ForestWalk::nanoseconds_per_row(inputs_);
    if (ForestSweep::suits(trees)) {
      rulers_ = std::make_unique<ForestRulers>(inputs_);
      sweep_ = std::make_unique<ForestSweep>(*rulers_);
      bundles_ = ForestBundles::of(*rulers_);
    }
    if (bundles_ && bundles_->nanoseconds_per_row() < row_nanoseconds_) {
      row_nanoseconds_ = bundles_->nanoseconds_per_row();
    } else {
      bundles_.reset();
      walk_ = std::make_unique<ForestWalk>(inputs_);
    }
  }

  bool has_bundles() const { return bundles_ != nullptr; }
  Index rulers() const { return rulers_ ? rulers_->size() : 0; }

  double nanoseconds_per_row() const override {
    constexpr Index kRows = simd::kTileRows;
    return inputs_.leaves().nanoseconds() +
           (sweeps(kRows) ? sweep_->nanoseconds(kRows) / kRows : row_nanoseconds_);
  }

  void add_block(const Rows& rows, Range block, double* scores) const override {
    if (sweeps(block.size())) return sweep_->add_block(rows, block, scores);
    if (bundles_) return bundles_->add_block(rows, block, scores);
    walk_->add_block(rows, block, scores);
  }

  void add_row(const double* row, double* scores, Scratch& scratch) const override {
    if (bundles_) return bundles_->add_row(row, scores, scratch);
    walk_->add_row(row, scores, scratch);
  }

 private:
  bool sweeps(Index rows) const {
    return sweep_ && sweep_->nanoseconds(rows) < row_nanoseconds_ * static_cast<double>(rows);
  }

  ForestInputs inputs_;
  // Null if the trees are too large for a sweep.
  std::unique_ptr<const ForestRulers> rulers_;
  std::unique_ptr<const ForestSweep> sweep_;
  // One of the two takes a row at a time.
  std::unique_ptr<const ForestBundles> bundles_;
  std::unique_ptr<const ForestWalk> walk_;
  double row_nanoseconds_;
};

// Merged forests each bring their own thresholds and tables, and may together need more rulers than
// bundles take. Consecutive runs of their trees each need fewer. There are no engines if that does
// not help, or if it would more than double the rulers.
Engines engines_of_runs(const Forest& forest, Index rulers) {
  // An engine takes memory for each column of the table, used or not.
  constexpr Index kMaxColumns = 1 << 22;
  Engines engines;
  for (Trees rest = forest.trees; !rest.empty();) {
    const Trees run = ForestRulers::longest_run(rest, ForestBundles::kMaxRulers);
    const Index made = std::ssize(engines);
    if (run.empty() || made * ForestBundles::kMaxRulers > 2 * rulers ||
        made * forest.width > kMaxColumns) {
      return {};
    }
    auto engine = std::make_unique<ForestEngine>(forest, run);
    if (engines.empty() && !engine->has_bundles()) return {};
    engines.push_back(std::move(engine));
    rest = rest.subspan(run.size());
  }
  return engines;
}

}  // namespace

void add_engines(const Forest& forest, Engines& engines) {
  auto whole = std::make_unique<ForestEngine>(forest, forest.trees);
  Engines runs;
  if (whole->rulers() > ForestBundles::kMaxRulers) runs = engines_of_runs(forest, whole->rulers());
  if (runs.empty()) runs.push_back(std::move(whole));
  std::ranges::move(runs, std::back_inserter(engines));
}

}  // namespace condex
