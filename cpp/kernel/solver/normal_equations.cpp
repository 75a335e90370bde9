#include "kernel/solver/normal_equations.hpp"

#include <algorithm>

#include "kernel/solver/probe.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/conjugate_gradients.hpp"

namespace condex {
namespace {

Matrix coefficients_of(const Model& model) {
  const KernelExpansion& expansion = expansion_of(model);
  Matrix coefficients(expansion.size() + 1, model.outputs());
  coefficients.topRows(expansion.size()) =
      Matrix::Map(expansion.coefficients.data(), expansion.size(), model.outputs());
  std::ranges::copy(model.intercept(), coefficients.row(expansion.size()).begin());
  return coefficients;
}

}  // namespace

NormalEquations normal_equations(const Basis& basis, const Matrix& coefficients,
                                 const Dataset& data, const Executor& executor) {
  return {basis.gram(data.rows, data.weights_of(data.rows.all()), {}, executor).gram,
          RowOperator(basis, Precision::float64, executor).loss(data, coefficients).gradient};
}

NormalEquations normal_equations(const Model& model, const Dataset& data,
                                 const Executor& executor) {
  if (model.schema() != data.rows.schema() || model.outputs() != data.loss.outputs()) {
    fail("the batch differs from the first in its columns or outputs");
  }
  const FeatureSpace features(data.rows, expansion_of(model).encoder);
  return normal_equations({features, expansion_of(model)}, coefficients_of(model), data, executor);
}

Model solve_normal_equations(const Model& model, NormalEquations& equations,
                             const RidgeOptions& options, const Dataset& probed,
                             const Executor& executor) {
  const FeatureSpace features(probed.rows, expansion_of(model).encoder);
  const Basis basis(features, expansion_of(model));
  const Index last = basis.size() - 1;
  Matrix coefficients = coefficients_of(model);
  if (equations.gram.rows() != basis.size() || equations.gram.cols() != basis.size() ||
      equations.gradient.rows() != basis.size() || equations.gradient.cols() != model.outputs()) {
    fail("the sums are not those of this model");
  }
  Matrix system = options.penalty * basis.norm_matrix(executor);
  Matrix gradient = equations.gradient + multiply(system, coefficients, executor);
  system += equations.gram;
  if (!options.fit_intercept) {
    system.bottomLeftCorner(1, last).setZero();
    system.topRightCorner(last, 1).setZero();
    gradient.bottomRows(1).setZero();
  }
  const Cholesky factor = factor_penalized(system, 0, executor);
  const CgState step = conjugate_gradients(
      [&](const Matrix& direction) { return multiply(system, direction, executor); },
      [&](const Matrix& residual) { return factor.solve(residual, executor); }, -gradient,
      [&](const CgState& state) { return state.products >= factor.products_to_trust(); });
  coefficients += step.solution;
  equations.gradient += multiply(equations.gram, step.solution, executor);
  const Probe probe(basis, probed, probed, executor);
  return basis.model(probed.rows.schema(), model.head(), coefficients,
                     options.precision.value_or(
                         probe.serving_precision(coefficients, probe.scores(coefficients))));
}

}  // namespace condex
