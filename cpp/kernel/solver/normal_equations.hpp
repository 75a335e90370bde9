// Squared-error regression from sums that add up over batches of rows, on the kernel and landmarks
// of an earlier model.
#pragma once

#include <optional>

#include "kernel/basis/basis.hpp"
#include "model/model.hpp"

namespace condex {

// The weighted loss's Hessian, and its gradient at a model's coefficients. Sums of residuals,
// unlike sums of targets, lose no digits to a large mean.
struct NormalEquations {
  Matrix gram;
  Matrix gradient;
};

NormalEquations normal_equations(const Basis& basis, const Matrix& coefficients,
                                 const Dataset& data, const Executor& executor);
// `model` is one that fit_kernel or solve_normal_equations gave.
NormalEquations normal_equations(const Model& model, const Dataset& data, const Executor& executor);

struct RidgeOptions {
  double penalty;
  bool fit_intercept;
  std::optional<Precision> precision;  // Unset: chosen on the probed rows.
};

// The model that minimizes the loss of `equations` plus the penalty. Their gradient is moved to it.
Model solve_normal_equations(const Model& model, NormalEquations& equations,
                             const RidgeOptions& options, const Dataset& probed,
                             const Executor& executor);

}  // namespace condex
