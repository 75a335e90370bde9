// The function that a Newton solve minimizes, evaluated by passes over the rows:
//
//     J(β) = weighted mean of loss(yᵢ, f(xᵢ)) + (penalty / 2) · βᵀ K_mm β.
#pragma once

#include <optional>
#include <utility>

#include "kernel/solver/row_operator.hpp"

namespace condex {

struct NewtonOptions {
  // The classic recipe: damping by the identity, and none of the solver's shortcuts.
  bool classic = false;
  bool fit_intercept = true;
  double tol = 1e-4;
  double prediction_tol = 5e-3;
  Index max_iter = 50;
  // Unset: float32 where it saves time, until the probe shows that it matters.
  std::optional<Precision> precision;
  std::uint64_t seed = 0;
};

// The relative difference within which two values of J cannot be told apart.
inline constexpr double kObjectiveRounding = 1e-13;

// The loss is kept apart from the penalty, so that another penalty costs no pass.
struct Iterate {
  Matrix coefficients;
  double loss = 0;
  Matrix loss_gradient{};
  Matrix norm_gradient{};  // K_mm β
  Matrix scores{};         // As in LossSums.
};

struct NewtonProblem {
  const Basis& basis;
  const Matrix& norm;  // K_mm
  Dataset data;
  NewtonOptions options;
  Executor executor;
  double total_weight = data.total_weight();
  Precision precision = Precision::float64;
  double penalty = 0;
  // Of `data`. Squared error takes too few passes to repay it.
  mutable KeptKernel kept{};

  bool quadratic() const { return data.loss.traits().quadratic; }
  RowOperator rows() const { return {basis, precision, executor, quadratic() ? nullptr : &kept}; }
  Matrix norm_times(const Matrix& v) const { return multiply(norm, v, executor, Transposed::left); }
  // Drops the intercept's part, unless it is fitted.
  Matrix masked(Matrix gradient) const {
    if (!options.fit_intercept) gradient.bottomRows(1).setZero();
    return gradient;
  }

  Iterate evaluate(const Matrix& coefficients) const {
    LossSums sums = rows().loss(data, coefficients);
    return {coefficients, sums.loss / total_weight, masked(sums.gradient / total_weight),
            norm_times(coefficients), std::move(sums.scores)};
  }
  double objective(const Iterate& at) const {
    return at.loss + penalty / 2 * inner(at.coefficients, at.norm_gradient);
  }
  Matrix gradient(const Iterate& at) const { return at.loss_gradient + penalty * at.norm_gradient; }
};

}  // namespace condex
