// Damped Newton steps on a NewtonProblem, with exact gradients: a StepSolver proposes each step,
// Damping accepts or rejects it, and a StoppingRule ends the loop.
#pragma once

#include "kernel/solver/probe.hpp"
#include "kernel/solver/step_solver.hpp"

namespace condex {

// Starts at the best constant, or at zero without an intercept. Each call of `minimize` goes on
// from where the last ended, which makes a path of penalties cheap.
class NewtonSolver {
 public:
  // The basis and its norm matrix must outlive the solver.
  NewtonSolver(const Basis& basis, const Matrix& norm, const Dataset& data, const Dataset& probed,
               const NewtonOptions& options, const Executor& executor);
  NewtonSolver(const NewtonSolver&) = delete;

  // Starts where `other` stands, on other rows.
  NewtonSolver(const NewtonSolver& other, const Dataset& data);

  // The monitor sees each step of a full solve, and may stop it.
  NewtonSummary minimize(double penalty, Accuracy accuracy, const Snapshot& snapshot = {});
  void approach(double penalty) { minimize(penalty, Accuracy::rough); }

  // Goes on with other rows. If they are `alike` in distribution, a sketched Hessian is kept.
  void switch_rows(const Dataset& data, bool alike);
  void switch_loss(const Objective& loss);

  const Dataset& data() const { return problem_.data; }
  const Matrix& coefficients() const { return current_.coefficients; }
  Matrix scores(const Dataset& rows) const {
    return RowOperator(problem_.basis, problem_.precision, problem_.executor)
        .scores(rows, coefficients());
  }
  const Probe& probe() const { return probe_; }
  const Matrix& probed_scores() const { return probed_scores_; }
  double start_residual() const { return rule_.start_residual; }
  double mean_curvature() { return steps_.hessian_at(current_).mean_curvature(); }
  bool fits_intercept() const { return options().fit_intercept; }
  bool direct() const { return steps_.direct(); }
  const Cholesky& factor() const { return steps_.factor(); }
  const Cholesky& current_factor() { return steps_.factor_at(current_); }

 private:
  const NewtonOptions& options() const { return problem_.options; }
  bool started() const { return current_.loss_gradient.size() > 0; }
  Precision preferred_precision() const;
  void start(const Damping& damping);
  void reevaluate();
  Iterate extended(Iterate end, const CgState& step) const;
  NewtonIteration take_step(const Damping& damping, bool final);

  NewtonProblem problem_;
  StoppingRule rule_;
  Probe probe_;
  StepSolver steps_;
  Iterate current_;
  Matrix probed_scores_;
};

}  // namespace condex
