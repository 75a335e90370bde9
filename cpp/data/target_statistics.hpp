// Encodes a many-levelled category by the mean response of its level, without leaking the target.
//
// A training row sees statistics of the other folds only. A new row sees those of all folds. Each
// mean is shrunk towards zero by the empirical Bayes weight of a one-way random-effects model, so a
// column that explains nothing encodes as nearly zero.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/executor.hpp"
#include "base/random.hpp"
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

// Divides training rows into folds at random, except that the rows which one of the user's splits
// holds out make a fold of their own. A held-out group or period then sees none of its own targets.
class StatisticFolds {
 public:
  static constexpr Index kCount = 10;

  StatisticFolds() = default;
  StatisticFolds(const Dataset& data, std::span<const Split> splits);

  // The fold of a training row, by its Rows::identity.
  Index operator()(Index identity) const {
    return assigned_.empty() ? static_cast<Index>(random_bits(0, identity) % kCount)
                             : assigned_[identity];
  }

 private:
  std::vector<std::uint8_t> assigned_;
};

class TargetStatistics {
 public:
  static constexpr Index kFolds = StatisticFolds::kCount;
  static constexpr Index kAllFolds = kFolds;

  TargetStatistics(const Dataset& data, Index column, const WorkingResponse& response,
                   const Executor& executor, const StatisticFolds& folds = {});

  // Whether any training row shares its level with another fold, and so sees anything but zero.
  bool informs() const { return informs_; }

  // outputs() values for each level and then for missing, as seen from `fold` or from kAllFolds.
  std::span<const double> table(Index fold) const {
    const std::size_t size = values_.size() / (kFolds + 1);
    return std::span(values_).subspan(fold * size, size);
  }

 private:
  std::vector<double> values_;
  bool informs_ = false;
};

}  // namespace condex
