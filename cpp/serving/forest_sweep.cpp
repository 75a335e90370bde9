#include "serving/forest_sweep.hpp"

#include <algorithm>
#include <cstdint>
#include <unordered_map>

#include "base/scratch.hpp"
#include "simd/loops.hpp"

namespace condex {
namespace {

using simd::kTileRows;
using simd::RankSets;
using simd::SetTests;

void add_test(const LevelSet& right, Index number, std::vector<SetTests>& tests) {
  tests.resize(number / SetTests::kSize + 1);
  for (std::size_t byte = 0; byte < right.size(); ++byte) {
    tests.back().members[byte] |= std::uint64_t{right[byte]} << (number % SetTests::kSize);
  }
}

}  // namespace

bool ForestSweep::suits(Trees trees) {
  return std::ranges::all_of(trees,
                             [](const Tree& tree) { return tree.leaves() <= simd::kMaxLeaves; });
}

// A step first has places among its ruler's sets, since it is not yet known where those start.
ForestSweep::ForestSweep(const ForestRulers& rulers) : rulers_(&rulers), sets_(rulers.size()) {
  std::vector<std::unordered_map<LevelSet, Index>> tests(rulers.size());
  std::vector<Index> ruler_of_step;
  for (const Tree* tree : rulers.inputs().trees()) {
    const SplitOrder order(*tree);
    for (const std::int32_t i : order.splits) {
      const TreeNode& node = tree->nodes[i];
      const auto [ruler, rank] = rulers.mark_of(node);
      Sets& sets = sets_[ruler];
      simd::SweepStep& step = steps_.emplace_back();
      ruler_of_step.push_back(ruler);
      step.from = order.numbers[i];
      if (node.level_set == TreeNode::kNone) {
        const RankSets places{rulers[ruler].cuts.size()};
        sets.count = places.size();
        step.upper = places.upper(rank, node.missing_left);
        step.lower = RankSets::lower(rank);
      } else {
        const auto [test, is_new] = tests[ruler].try_emplace(tree->right_slots(node), sets.count);
        if (is_new) add_test(test->first, sets.count++, sets.tests);
        step.upper = test->second;
      }
    }
    step_starts_.push_back(std::ssize(steps_));
  }
  for (Sets& sets : sets_) {
    sets.first = set_count_;
    set_count_ += sets.count;
  }
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Sets& sets = sets_[ruler_of_step[i]];
    if (sets.tests.empty()) {
      steps_[i].upper += sets.first;
      steps_[i].lower += sets.first;
    } else {
      // With the empty set as `lower`, only the set after `upper` counts.
      steps_[i].upper += sets.first - 1;
    }
  }
}

double ForestSweep::nanoseconds(Index rows) const {
  const auto trees = static_cast<double>(step_starts_.size() - 1);
  const auto rulers = static_cast<double>(rulers_->size());
  const double per_register =
      1.2 * static_cast<double>(std::ssize(steps_) + set_count_) + 15 * trees + 20 * rulers;
  const Index registers = ceil_div(rows, 64 * simd::loops().forest.doubles_per_register);
  // One register alone waits for the step before it.
  return per_register * std::max(1.4, static_cast<double>(registers)) +
         (0.3 * trees + rulers) * static_cast<double>(rows);
}

void ForestSweep::add_tile(const simd::SweepTile& tile, double* sums, double* scores) const {
  const ForestLeaves& leaves = rulers_->inputs().leaves();
  const Index outputs = rulers_->inputs().outputs();
  const simd::SweepTrees trees{step_starts_.data(), steps_.data(), leaves.values(),
                               leaves.starts()};
  for (const TreeGroup& group : leaves.groups()) {
    const auto for_scores = [&](const auto& copy) {
      if (group.outputs == 1) {
        for (Index i = 0; i < tile.rows; ++i) copy(scores[i * outputs + group.output], sums[i]);
        return;
      }
      for (Index i = 0; i < tile.rows; ++i) {
        double* own = scores + i * outputs + group.output;
        for (Index c = 0; c < group.outputs; ++c) copy(own[c], sums[i * group.stride + c]);
      }
    };
    std::fill_n(sums, round_up(tile.rows, simd::kRowStep) * group.stride, 0);
    for_scores([](double score, double& sum) { sum = score; });
    simd::loops().forest.sweep(trees, group.trees, tile, group.stride, sums);
    for_scores([](double& score, double sum) { score = sum; });
  }
}

void ForestSweep::add_block(const Rows& rows, Range block, double* scores) const {
  const simd::ForestLoops& loops = simd::loops().forest;
  const ForestInputs& inputs = rulers_->inputs();
  const Index max_rows = std::min(kTileRows, round_up(block.size(), simd::kRowStep));
  Scratch scratch;
  auto* sums = scratch.take<double>(max_rows * inputs.leaves().max_stride());
  auto* sets = scratch.take<simd::RowSet>(set_count_);
  sets[0] = {};
  for (const Range tile : block.split(kTileRows)) {
    rulers_->for_lanes(rows, tile, [&](Index ruler, const std::uint8_t* lane) {
      const Sets& own = sets_[ruler];
      if (own.tests.empty()) {
        loops.rank_sets({(*rulers_)[ruler].cuts.size()}, lane, tile.size(), sets + own.first);
      } else {
        loops.test_sets(own.tests.data(), own.count, lane, tile.size(), sets + own.first);
      }
    });
    add_tile({sets, tile.size()}, sums, scores);
    scores += tile.size() * inputs.outputs();
  }
}

}  // namespace condex
