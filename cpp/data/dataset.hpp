// Rows together with what is to be learnt from them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/executor.hpp"
#include "base/statistics.hpp"
#include "data/rows.hpp"
#include "objective/objective.hpp"

namespace condex {

// A block of a dataset's targets, weights and offsets, one row after another.
struct Outcomes {
  std::vector<double> targets;
  std::vector<double> weights;
  std::vector<double> offsets;
};

// A training row's target statistics leave out the rows of its own fold.
struct StatisticFolds {
  static constexpr Index kCount = 10;

  // By Rows::identity, and repeated if there are more rows.
  std::vector<std::uint8_t> folds;
  // Each group lies in one fold, and the model will be asked about other groups.
  bool by_group;

  Index operator()(Index identity) const { return folds[identity % folds.size()]; }
};

// A view, like Rows. The arrays are indexed by position in the table. Every member's training
// table has a row, so there an array that is empty is so for the whole team.
struct Dataset {
  Rows rows;
  Objective loss;
  std::span<const double> targets;        // loss.targets_per_row() a row
  std::span<const double> weights;        // One a row, or empty for all ones.
  std::span<const double> offsets;        // loss.outputs() a row, or empty for all zeros.
  const StatisticFolds* folds = nullptr;  // Needed only to learn from categories.
  // Owns the arrays, if the rows were gathered.
  std::shared_ptr<const Outcomes> gathered{};

  Index size() const { return rows.size(); }
  Index total() const { return rows.total(); }
  const Team& team() const { return rows.team(); }
  double weight(Index row) const { return weights.empty() ? 1 : weights[rows.position(row)]; }
  std::vector<double> weights_of(Range block) const;
  void read(Range block, Outcomes& out) const;

  // A target less its offset, where there is a target for each output.
  double residual(Index row, Index output) const {
    const Index at = rows.position(row) * loss.outputs() + output;
    return targets[at] - (offsets.empty() ? 0 : offsets[at]);
  }
  // Those of all the rows that are here, less a constant.
  std::vector<WeightedValue> residuals(Index output, double constant = 0) const;

  // These ask the team, and mean what they do for Rows.
  double total_weight() const;
  Dataset select(std::vector<Index> indices) const;
  Dataset gather(std::vector<Index> numbers) const;
  Dataset sample(Random& random, Index count) const {
    return gather(random.sample(total(), count));
  }
  // The same rows at every call.
  Dataset sample(Index count) const { return gather(Random(0).sample(total(), count)); }
};

}  // namespace condex
