// What a learner minimizes: a loss of each row's raw scores.
//
// The built-in losses are half deviances: never negative, and unless smoothed, zero at a perfect
// prediction. Methods work on a block of rows. Scores and derivatives hold outputs() values a row.
// Targets hold one value for each output in regression, and one class number in classification.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/index.hpp"
#include "base/statistics.hpp"
#include "objective/traits.hpp"

namespace condex {

class Executor;
class LossFunction;
class Team;

struct LossParameters {
  double quantile = 0.5;
  double tweedie_power = 1.5;
  // Zero is automatic.
  double huber_delta = 0;
};

// From the targets and scores of some rows to the scores' gradients and curvatures.
using DerivativesCallback =
    std::function<void(std::span<const double> targets, std::span<const double> scores,
                       std::span<double> gradients, std::span<double> curvatures)>;

// Immutable, and cheap to copy.
class Objective {
 public:
  // These throw InputError for an unknown name.
  static Objective regression(std::string_view name, Index outputs, LossParameters parameters = {});
  static Objective classification(std::string_view name, Index classes);
  // The log loss of each of several 0/1 labels. Like a regression, it has a target for each output.
  static Objective several_labels(Index labels);
  // The loss of that name with default parameters and one output, if there is one.
  static std::optional<Objective> named(std::string_view name);

  Objective(std::shared_ptr<const LossFunction> function, Index outputs);

  const LossTraits& traits() const { return traits_; }
  Link link() const { return traits_.link; }
  bool classifies() const { return traits_.classifies; }
  Index outputs() const { return outputs_; }
  Index targets_per_row() const { return classifies() ? 1 : outputs_; }

  // A custom loss with this one's link and domain. It has no value, and is not blockwise.
  Objective with_derivatives(DerivativesCallback callback) const;
  // The loss that a custom one was made from, or else this one.
  Objective built_in() const;

  // For robust losses. `width_for` is the automatic width for residuals of this robust_scale.
  Objective with_width(double width) const;
  double width_for(double residual_scale) const;

  // Throws InputError for a target that is not finite or lies outside the loss's domain.
  void check_targets(std::span<const double> targets) const;
  // The best constant score of an output whose target, or class indicator, has this mean.
  // Throws InputError if there is none.
  double score_for_mean(double mean) const;

  // Each row's loss, summed over outputs.
  void values(const double* targets, const double* scores, Index rows, double* losses) const;
  // The terms of those sums, outputs() a row. Softmax charges a row's loss to its class.
  void output_values(const double* targets, const double* scores, Index rows, double* losses) const;
  // First derivatives, and the diagonal of the second.
  void derivatives(const double* targets, const double* scores, Index rows, double* gradients,
                   double* curvatures) const;
  // Multiplies each row of `directions` by that row's full Hessian, in place.
  void hessian_times(const double* targets, const double* scores, Index rows,
                     double* directions) const;
  // For a robust loss: for each group, the v that minimizes the weighted loss of the team's
  // residuals less v; or zero if there are none.
  std::vector<double> line_search(std::vector<std::vector<WeightedValue>> groups, const Team& team,
                                  const Executor& executor) const;

 private:
  std::shared_ptr<const LossFunction> function_;
  // The function that a custom one stands in for, or else function_.
  std::shared_ptr<const LossFunction> built_in_;
  LossTraits traits_;
  Index outputs_;
};

}  // namespace condex
