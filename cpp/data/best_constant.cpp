#include "data/best_constant.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/quantiles.hpp"

namespace condex {
namespace {

constexpr Index kScoresPerBlock = 4096;

double residual_quantile(const Dataset& data, Index output, const Executor& executor) {
  std::vector<std::vector<WeightedValue>> groups;
  groups.push_back(data.residuals(output));
  return team_quantiles(std::move(groups), data.loss.traits().quantile, data.team(), executor)
      .front();
}

// Two weighted sums for each output, of the pair that `terms` gives for each row and output.
struct PairSums {
  std::vector<double> first;
  std::vector<double> second;
};

using PairTerms = FunctionRef<void(Outcomes& block, double* first, double* second)>;

PairSums sum_pairs(const Dataset& data, const Executor& executor, PairTerms terms) {
  const Index outputs = data.loss.outputs();
  const PairSums zeros{std::vector<double>(outputs), std::vector<double>(outputs)};
  PairSums total = zeros;
  executor.reduce_blocks<PairSums>(
      data.rows.all(), ceil_div(kScoresPerBlock, outputs),
      [&](Range block, PairSums& sums) {
        Outcomes outcomes;
        data.read(block, outcomes);
        std::vector<double> first(block.size() * outputs);
        std::vector<double> second(block.size() * outputs);
        terms(outcomes, first.data(), second.data());
        sums = zeros;
        for (Index i = 0; i < block.size(); ++i) {
          for (Index c = 0; c < outputs; ++c) {
            sums.first[c] += outcomes.weights[i] * first[i * outputs + c];
            sums.second[c] += outcomes.weights[i] * second[i * outputs + c];
          }
        }
      },
      [&](const PairSums& sums) {
        for (Index c = 0; c < outputs; ++c) {
          total.first[c] += sums.first[c];
          total.second[c] += sums.second[c];
        }
      });
  data.team().sum(total.first);
  data.team().sum(total.second);
  return total;
}

// The link of each output's mean target. Without offsets this is the answer, except for the hinge.
std::vector<double> link_of_mean(const Dataset& data, const Executor& executor) {
  const Objective& loss = data.loss;
  const Index outputs = loss.outputs();
  const bool indicators = loss.targets_per_row() < outputs;
  const PairSums sums = sum_pairs(data, executor, [&](Outcomes& block, double* y, double* unit) {
    std::fill_n(unit, block.offsets.size(), 1.0);
    if (indicators) {
      for (Index i = 0; i < std::ssize(block.targets); ++i) {
        y[i * outputs + static_cast<Index>(block.targets[i])] = 1;
      }
    } else {
      std::ranges::copy(block.targets, y);
    }
    if (loss.link() == Link::log && !data.offsets.empty()) {
      for (Index i = 0; i < std::ssize(block.offsets); ++i) unit[i] = std::exp(block.offsets[i]);
    }
  });
  std::vector<double> scores(outputs);
  for (Index c = 0; c < outputs; ++c) {
    scores[c] = loss.score_for_mean(sums.first[c] / sums.second[c]);
  }
  return scores;
}

// Newton's method, each output on its own.
void adjust_for_offsets(const Dataset& data, const Executor& executor,
                        std::vector<double>& scores) {
  constexpr int kMaxSteps = 100;
  const Index outputs = data.loss.outputs();
  const bool quadratic = data.loss.traits().quadratic;
  // Coupled outputs all move at once, so whole steps would overshoot.
  const double damping = data.loss.traits().couples_outputs ? 0.5 : 1;
  for (int step = 0; step < kMaxSteps; ++step) {
    const PairSums sums = sum_pairs(data, executor, [&](Outcomes& block, double* g, double* h) {
      for (Index i = 0; i < std::ssize(block.offsets); ++i) block.offsets[i] += scores[i % outputs];
      data.loss.derivatives(block.targets.data(), block.offsets.data(), std::ssize(block.weights),
                            g, h);
    });
    double largest = 0;
    for (Index c = 0; c < outputs; ++c) {
      const double move = sums.first[c] == 0 ? 0 : -damping * sums.first[c] / sums.second[c];
      scores[c] += quadratic ? move : std::clamp(move, -1.0, 1.0);
      largest = std::max(largest, std::abs(move));
    }
    if (quadratic || largest < 1e-10) return;
  }
}

}  // namespace

std::vector<double> best_constant(const Dataset& data, const Executor& executor) {
  if (!data.loss.traits().has_value) return std::vector<double>(data.loss.outputs());
  if (data.loss.traits().robust) {
    std::vector<double> scores(data.loss.outputs());
    for (Index c = 0; c < std::ssize(scores); ++c) scores[c] = residual_quantile(data, c, executor);
    return scores;
  }
  const Executor sized = executor.sized_for(5.0 * static_cast<double>(data.size()));
  std::vector<double> scores = link_of_mean(data, sized);
  if (!data.offsets.empty()) adjust_for_offsets(data, sized, scores);
  return scores;
}

Objective objective_at(const Dataset& data, std::span<const double> constant) {
  constexpr Index kSample = 20000;
  if (!data.loss.traits().needs_width()) return data.loss;
  const Dataset sample = data.sample(kSample);
  std::vector<WeightedValue> residuals;
  for (Index c = 0; c < data.loss.outputs(); ++c) {
    const std::vector<WeightedValue> own = sample.residuals(c, constant[c]);
    residuals.insert(residuals.end(), own.begin(), own.end());
  }
  return data.loss.with_width(data.loss.width_for(robust_scale(std::move(residuals))));
}

}  // namespace condex
