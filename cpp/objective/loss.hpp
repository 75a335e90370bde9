// The losses that both learners minimize, as functions of a row's raw scores.
//
// Each is a half deviance: never negative, and unless smoothed, zero at a perfect prediction.
// Methods work on a block of rows. Scores and derivatives hold outputs() values a row. Targets hold
// one value for each output in regression, and one class number in classification.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/index.hpp"
#include "objective/link.hpp"

namespace condex {

// Huber's threshold in standard deviations: 95% efficient for normal residuals (Huber, 1981).
inline constexpr double kHuberScales = 1.345;

enum class LossKind : std::uint8_t {
  squared_error,
  absolute_error,
  quantile,
  huber,
  poisson,
  gamma,
  tweedie,
  logistic,
  softmax,
  squared_hinge,
};

struct LossParameters {
  double quantile = 0.5;
  double tweedie_power = 1.5;
  // Huber's threshold, or the width over which the kink of the absolute and quantile losses is
  // smoothed. At zero those two are exact, and a learner chooses Huber's threshold itself.
  double width = 0;
};

class Loss {
 public:
  static Loss regression(std::string_view name, Index outputs, LossParameters parameters);
  static Loss classification(std::string_view name, Index classes);

  LossKind kind() const { return kind_; }
  Link link() const;
  Index outputs() const { return outputs_; }
  bool classifies() const { return kind_ >= LossKind::logistic; }
  Index targets_per_row() const { return classifies() ? 1 : outputs_; }

  // Whether the loss grows only linearly in the residual: absolute, quantile and Huber.
  bool robust() const;
  // The quantile that the absolute and quantile losses estimate, and one half for the others.
  double quantile() const { return kind_ == LossKind::quantile ? parameters_.quantile : 0.5; }
  double width() const { return parameters_.width; }
  Loss with_width(double width) const;

  // Throws InputError for a target that is not finite or lies outside the loss's domain.
  void check_targets(std::span<const double> targets) const;

  // Each row's loss, summed over outputs.
  void values(const double* targets, const double* scores, Index rows, double* losses) const;
  // First derivatives, and the diagonal of the second. The exact absolute and quantile losses have
  // no curvature.
  void derivatives(const double* targets, const double* scores, Index rows, double* gradients,
                   double* curvatures) const;
  // Multiplies each row of `directions` by that row's full Hessian, in place.
  void hessian_times(const double* targets, const double* scores, Index rows,
                     double* directions) const;

 private:
  Loss(LossKind kind, Index outputs, LossParameters parameters)
      : kind_(kind), outputs_(outputs), parameters_(parameters) {}

  template <class Visitor>
  void with_formula(const Visitor& visit) const;

  LossKind kind_;
  Index outputs_;
  LossParameters parameters_;
};

}  // namespace condex
