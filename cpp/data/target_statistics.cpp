#include "data/target_statistics.hpp"

#include <algorithm>
#include <utility>

#include "base/resources.hpp"
#include "base/statistics.hpp"
#include "data/best_constant.hpp"

namespace condex {
namespace {

constexpr Index kCodesPerBlock = 4096;
constexpr Index kTables = TargetStatistics::kFolds + 1;

// Sums by fold and slot, with the totals over folds in the last table.
struct LevelSums {
  Index slots;
  Index outputs;
  std::vector<double> weights = std::vector<double>(kTables * slots);
  std::vector<double> responses = std::vector<double>(kTables * slots * outputs);
  std::vector<double> squares = std::vector<double>(outputs);

  double weight(Index fold, Index slot) const { return weights[fold * slots + slot]; }
  double response(Index fold, Index slot, Index output) const {
    return responses[(fold * slots + slot) * outputs + output];
  }
};

LevelSums sum_levels(const Dataset& data, Index column, const WorkingResponse& response,
                     const Executor& executor) {
  const Index levels = data.rows.schema()[column].levels.size();
  const Index outputs = data.loss.outputs();
  require_memory(2.0 * sizeof(double) * static_cast<double>(kTables * levels * outputs),
                 concat("encoding ", data.rows.schema().describe(column)),
                 "drop the column or merge its rare levels");
  LevelSums sums{levels + 1, outputs};
  // With a mean weight of one, a level's weight reads as a number of rows.
  const double unit = static_cast<double>(data.total()) / data.total_weight();
  Outcomes outcomes;
  std::vector<double> codes(kCodesPerBlock);
  executor.sized_for(0).for_blocks(data.rows.all(), kCodesPerBlock, [&](Range block, int) {
    data.read(block, outcomes);
    data.rows.read_column(column, block, codes.data());
    const std::vector<double> values = response(outcomes);
    for (Index i = 0; i < block.size(); ++i) {
      const double weight = unit * outcomes.weights[i];
      const double* row = values.data() + i * outputs;
      for (const Index fold :
           {(*data.folds)(data.rows.identity(block.begin + i)), TargetStatistics::kAllFolds}) {
        const Index at = fold * sums.slots + level_slot(codes[i], levels);
        sums.weights[at] += weight;
        for (Index c = 0; c < outputs; ++c) sums.responses[at * outputs + c] += weight * row[c];
      }
      for (Index c = 0; c < outputs; ++c) sums.squares[c] += weight * row[c] * row[c];
    }
  });
  for (auto* values : {&sums.weights, &sums.responses, &sums.squares}) data.team().sum(*values);
  return sums;
}

// The variance within levels over the variance between them, by analysis of variance: the number of
// rows at which a level's own mean counts as much as the overall one.
double prior_weight(const LevelSums& sums, Index output) {
  constexpr double kMinRows = 0.1;
  constexpr double kMaxRows = 1e6;
  double rows = 0;
  double squared_sizes = 0;
  double groups = 0;
  double between = 0;
  for (Index slot = 0; slot < sums.slots; ++slot) {
    const double weight = sums.weight(TargetStatistics::kAllFolds, slot);
    if (weight == 0) continue;
    const double total = sums.response(TargetStatistics::kAllFolds, slot, output);
    rows += weight;
    squared_sizes += weight * weight;
    groups += 1;
    between += total * total / weight;
  }
  if (groups < 2 || rows < groups + 1) return kMaxRows;
  const double within = (sums.squares[output] - between) / (rows - groups);
  const double level_variance = (between - (groups - 1) * within) / (rows - squared_sizes / rows);
  return level_variance > 0 ? std::clamp(within / level_variance, kMinRows, kMaxRows) : kMaxRows;
}

}  // namespace

WorkingResponse::WorkingResponse(const Dataset& data, const Executor& executor)
    : loss_(data.loss.built_in()) {
  Dataset plain = data;
  plain.loss = loss_;
  constant_ = best_constant(plain, executor);
  if (!loss_.traits().robust) return;
  constexpr Index kSample = 20000;
  constexpr double kClipScales = 4;
  const Dataset sample = data.sample(kSample);
  for (Index c = 0; c < loss_.outputs(); ++c) {
    clip_.push_back(kClipScales * robust_scale(sample.residuals(c, constant_[c])));
  }
}

std::vector<double> WorkingResponse::operator()(const Outcomes& block) const {
  const Index outputs = loss_.outputs();
  std::vector<double> scores = block.offsets;
  for (Index i = 0; i < std::ssize(scores); ++i) scores[i] += constant_[i % outputs];
  std::vector<double> response(scores.size());
  if (loss_.traits().robust) {
    for (Index i = 0; i < std::ssize(scores); ++i) {
      const double clip = clip_[i % outputs];
      response[i] = std::clamp(block.targets[i] - scores[i], -clip, clip);
    }
    return response;
  }
  std::vector<double> curvatures(scores.size());
  loss_.derivatives(block.targets.data(), scores.data(), std::ssize(block.weights), response.data(),
                    curvatures.data());
  for (double& value : response) value = -value;
  return response;
}

bool crosses_folds(const Dataset& data, Index column) {
  const Index levels = data.rows.schema()[column].levels.size();
  // For each level, its highest fold and minus its lowest.
  std::vector<double> extremes(2 * (levels + 1), -StatisticFolds::kCount);
  std::vector<double> codes(data.size());
  data.rows.read_column(column, data.rows.all(), codes.data());
  for (Index i = 0; i < data.size(); ++i) {
    const auto fold = static_cast<double>((*data.folds)(data.rows.identity(i)));
    double* own = &extremes[2 * level_slot(codes[i], levels)];
    own[0] = std::max(own[0], fold);
    own[1] = std::max(own[1], -fold);
  }
  data.team().maximize(extremes);
  for (Index slot = 0; slot <= levels; ++slot) {
    if (extremes[2 * slot] > -extremes[2 * slot + 1]) return true;
  }
  return false;
}

TargetStatistics::TargetStatistics(const Dataset& data, Index column,
                                   const WorkingResponse& response, const Executor& executor) {
  const LevelSums sums = sum_levels(data, column, response, executor);
  values_.resize(sums.responses.size());
  for (Index c = 0; c < sums.outputs; ++c) {
    const double prior = prior_weight(sums, c);
    for (Index fold = 0; fold < kTables; ++fold) {
      const double left_out = fold == kAllFolds ? 0 : 1;
      for (Index slot = 0; slot < sums.slots; ++slot) {
        const double total =
            sums.response(kAllFolds, slot, c) - left_out * sums.response(fold, slot, c);
        const double weight = sums.weight(kAllFolds, slot) - left_out * sums.weight(fold, slot);
        values_[(fold * sums.slots + slot) * sums.outputs + c] = total / (weight + prior);
      }
    }
  }
}

}  // namespace condex
