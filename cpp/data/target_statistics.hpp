// Encodes a many-levelled category by the mean response of its level, without leaking the target.
//
// A training row sees statistics of the other folds only. A new row sees those of all folds. Each
// mean is shrunk towards zero by the empirical Bayes weight of a one-way random-effects model, so a
// column that explains nothing encodes as nearly zero.
#pragma once

#include <span>
#include <vector>

#include "base/executor.hpp"
#include "data/dataset.hpp"

namespace condex {

// What a learner's first step regresses on: the negative gradient at the best constant. The robust
// losses use their residual instead, clipped so that no outlier dominates.
class WorkingResponse {
 public:
  WorkingResponse(const Dataset& data, const Executor& executor);

  std::span<const double> constant() const { return constant_; }
  // outputs() values for each row of the block.
  std::vector<double> operator()(const Outcomes& block) const;

 private:
  Objective loss_;
  std::vector<double> constant_;
  std::vector<double> clip_;
};

// Whether some level of a category has rows in two folds. If not, new rows are not expected to
// share a level with the training rows. Asks the team.
bool crosses_folds(const Dataset& data, Index column);

class TargetStatistics {
 public:
  static constexpr Index kFolds = StatisticFolds::kCount;
  static constexpr Index kAllFolds = kFolds;

  TargetStatistics(const Dataset& data, Index column, const WorkingResponse& response,
                   const Executor& executor);

  // outputs() values for each level and then for missing, as seen from `fold` or from kAllFolds.
  std::span<const double> table(Index fold) const {
    const std::size_t size = values_.size() / (kFolds + 1);
    return std::span(values_).subspan(fold * size, size);
  }

 private:
  std::vector<double> values_;
};

}  // namespace condex
