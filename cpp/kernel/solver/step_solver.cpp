#include "kernel/solver/step_solver.hpp"

namespace condex {

void StepSolver::rebuild_hessian() {
  hessian_ = HessianModel(problem_);
  curvature_changed();
}

const HessianModel& StepSolver::hessian_at(const Iterate& at) {
  // A preconditioner a little out of date costs a few passes; a new one costs a Gram.
  constexpr double kTolerableChange = 0.5;
  if (!std::exchange(hessian_is_current_, true) &&
      hessian_.update(at, problem_.data.loss, classic() ? 0 : kTolerableChange)) {
    factored_multiple_.reset();
  }
  return hessian_;
}

const Cholesky& StepSolver::factor_at(const Iterate& at) {
  if (hessian_.update(at, problem_.data.loss, 0)) factored_multiple_.reset();
  hessian_is_current_ = true;
  return factorize({problem_, hessian_.matrix()});
}

const Cholesky& StepSolver::factorize(const Damping& damping) {
  const double multiple = problem_.penalty + damping.norm_multiple();
  // Only a direct solve of squared error has anything to gain from the very latest penalty.
  const double slack = direct() && problem_.quadratic() ? 1e-5 : 0.5;
  if (!classic() && factored_multiple_ &&
      std::abs(multiple - *factored_multiple_) <= slack * std::min(multiple, *factored_multiple_)) {
    return factor_;
  }
  const Index size = problem_.basis.size();
  const auto assemble = [&](Matrix& system) {
    if (system.rows() != size) system = large_matrix(size, size);
    problem_.executor.sized_for(static_cast<double>(system.size()))
        .for_blocks({0, size}, 64, [&](Range cols, int) {
          const auto part = [&](auto& matrix) {
            return matrix.block(cols.begin, cols.begin, size - cols.begin, cols.size());
          };
          part(system) = part(hessian_.matrix()) + multiple * part(problem_.norm);
        });
    system.diagonal().tail(damping.diagonal_entries(size)).array() += damping.value();
    if (!problem_.options.fit_intercept) system.bottomLeftCorner(1, size - 1).setZero();
  };
  factor_.factor(assemble, problem_.executor);
  factored_multiple_ = multiple;
  return factor_;
}

// (penalty · K_mm + μD) · direction
Matrix StepSolver::regularizer_times(const Matrix& direction, const Damping& damping) const {
  Matrix product = (problem_.penalty + damping.norm_multiple()) * problem_.norm_times(direction);
  const Index damped = damping.diagonal_entries(direction.rows());
  product.bottomRows(damped) += damping.value() * direction.bottomRows(damped);
  return product;
}

Matrix StepSolver::loss_hessian_times(const Iterate& at, const Matrix& direction) const {
  if (direct() && problem_.quadratic() && trusts_gram_) {
    return multiply(hessian_.matrix(), direction, problem_.executor, Transposed::left);
  }
  return problem_.rows().hessian_times(problem_.data, at.coefficients, at.scores, direction) /
         problem_.total_weight;
}

// Moves the intercept so that the residuals' mean is zero. Every kernel function overlaps the
// constant, so that mean is most of the gradient's norm. The sketch gives its effect without a
// pass.
CgState StepSolver::recentred(CgState step) const {
  if (!problem_.quadratic() || direct() || classic() || !problem_.options.fit_intercept)
    return step;
  const Matrix shift = step.residual.bottomRows(1);
  const Vector means = hessian_.matrix().rightCols(1) / hessian_.mean_curvature();
  step.solution.bottomRows(1) += shift;
  for (Index c = 0; c < shift.cols(); ++c) step.residual.col(c) -= shift(c) * means;
  return step;
}

CgState StepSolver::solve(const Iterate& from, const Damping& damping, bool final) {
  constexpr int kMaxProducts = 40;
  // Far from the minimum, the quadratic model of another loss is not worth solving well. Each
  // output makes a product dearer, but not the Gram of another step.
  constexpr double kForcing = 0.01;
  constexpr double kMaxForcing = 0.3;
  const auto outputs = static_cast<double>(problem_.data.loss.outputs());
  const double forcing =
      problem_.quadratic() || classic() ? 0 : std::min(kMaxForcing, kForcing * outputs);
  hessian_at(from);
  factorize(damping);
  const double objective = problem_.objective(from);
  return recentred(conjugate_gradients(
      [&](const Matrix& v) {
        return problem_.masked(loss_hessian_times(from, v) + regularizer_times(v, damping));
      },
      [&](const Matrix& residual) { return factor_.solve(residual, problem_.executor); },
      -problem_.gradient(from),
      [&](const CgState& state) {
        const double negligible = rule_.negligible_decrease(objective - state.decrease);
        const bool small_residual = recentred(state).residual.norm() <= 0.9 * rule_.max_residual();
        const bool solved = final ? state.remaining <= negligible && small_residual
                                  : state.remaining <= 2 * negligible;
        const bool enough = state.remaining <= forcing * state.decrease &&
                            state.decrease > StoppingRule::kSettledGain * negligible;
        const bool trusted = !direct() || state.products >= factor_.products_to_trust();
        return state.products >= kMaxProducts || (trusted && (solved || enough));
      }));
}

Iterate StepSolver::advance(const Iterate& from, const CgState& step,
                            const Damping& damping) const {
  const Matrix& move = step.solution;
  const Matrix end = from.coefficients + move;
  // The error of J when it is computed from the Gram matrix instead of the rows.
  const double error = 1e-16 * hessian_.matrix().trace() * move.squaredNorm();
  const double allowed = 1e-4 * rule_.negligible_decrease(problem_.objective(from) - step.decrease);
  const bool accurate = !direct() || (!classic() && factor_.jitter() == 0 && error < allowed);
  if (!problem_.quadratic() || !accurate) return problem_.evaluate(end);
  // The residual of conjugate gradients is minus the gradient of the damped model at the end.
  const Matrix change =
      -problem_.gradient(from) - step.residual - problem_.masked(regularizer_times(move, damping));
  return {end, from.loss + inner(move, from.loss_gradient + change / 2),
          from.loss_gradient + change, problem_.norm_times(end)};
}

}  // namespace condex
