// Damped Newton steps on
//
//     J(β) = weighted mean of loss(yᵢ, f(xᵢ)) + (penalty / 2) · βᵀ K_mm β.
//
// Gradients are always exact. Each step is solved by conjugate gradients, preconditioned with the
// Cholesky factor of a HessianModel. Where that model is exact, one product suffices and the same
// code is a direct solve.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernel/solver/damping.hpp"
#include "kernel/solver/hessian.hpp"
#include "kernel/solver/probe.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/conjugate_gradients.hpp"

namespace condex {

struct NewtonOptions {
  DampingRule damping = DampingRule::function_space;
  bool fit_intercept = true;
  double tol = 1e-4;
  double prediction_tol = 5e-3;
  Index max_iter = 50;
  // Unset: float32 where it saves time, until the probe shows that it matters.
  std::optional<Precision> precision;
  std::uint64_t seed = 0;
};

struct NewtonIteration {
  double objective;  // J and ‖∇J‖₂ at the point that the step proposed.
  double residual;
  double prediction_change;
  double damping;
  double jitter;
  double step_length;  // The share of the step that was kept: zero if it was discarded.
  int products;        // With the Hessian.
};

enum class StopReason : std::uint8_t { converged, max_iter };

struct NewtonSummary {
  std::vector<NewtonIteration> history;
  StopReason stop_reason = StopReason::max_iter;
};

// Starts at the best constant, or at zero without an intercept. Each call of `minimize` goes on
// from where the last ended, which makes a path of penalties cheap.
class NewtonSolver {
 public:
  // The basis and its norm matrix must outlive the solver.
  NewtonSolver(const Basis& basis, const Matrix& norm, const Dataset& data, const Dataset& probed,
               const NewtonOptions& options, const Executor& executor);

  NewtonSummary minimize(double penalty) { return run(penalty, /*rough=*/false); }
  // Near enough to the minimum to judge the penalty by, in about half the passes.
  void approach(double penalty) { run(penalty, /*rough=*/true); }

  // Goes on with other rows. If they are `alike` in distribution, a sketched Hessian is kept.
  void switch_rows(const Dataset& data, bool alike);
  void switch_loss(const Objective& loss);

  const Dataset& data() const { return data_; }
  const Matrix& coefficients() const { return current_.coefficients; }
  const Probe& probe() const { return probe_; }
  const Matrix& probed_scores() const { return probed_scores_; }
  double start_residual() const { return start_residual_; }
  double mean_curvature();
  bool fits_intercept() const { return options_.fit_intercept; }
  bool direct() const { return hessian_.uses_all_rows(); }
  // The factor of the last step's matrix.
  const Cholesky& factor() const { return factor_; }
  Sweep sweep() const { return {*basis_, precision_, executor_}; }

 private:
  // The loss's share of J and its gradient are kept apart from the penalty's, which is cheap.
  struct Point {
    Matrix coefficients;
    double loss = 0;
    Matrix loss_gradient;
    Matrix norm_gradient;  // K_mm β

    double objective(double penalty) const {
      return loss + penalty / 2 * inner(coefficients, norm_gradient);
    }
    Matrix gradient(double penalty) const { return loss_gradient + penalty * norm_gradient; }
  };

  struct Trial {
    Point point;
    double length;  // Zero if no length helped.
  };

  bool quadratic() const { return data_.loss.traits().quadratic; }
  bool started() const { return current_.loss_gradient.size() > 0; }
  Precision preferred_precision() const;
  Matrix masked(Matrix gradient) const;
  Point evaluate(Matrix coefficients) const;
  NewtonSummary run(double penalty, bool rough);
  void start(double penalty, const Damping& damping);
  Point extrapolate(const CgState& step, double penalty, const Damping& damping) const;
  void reevaluate();
  void update_hessian();
  void update_factor(double penalty, const Damping& damping);
  Matrix regularizer_times(const Matrix& direction, double penalty, const Damping& damping) const;
  Matrix system_times(const Matrix& direction, double penalty, const Damping& damping) const;
  CgState recentred(CgState step) const;
  CgState solve_step(double penalty, const Damping& damping, bool final);
  Trial try_step(const CgState& step, double penalty, const Damping& damping,
                 bool may_shorten) const;
  double negligible_decrease(double objective) const;

  const Basis* basis_;
  const Matrix* norm_;
  Dataset data_;
  double total_weight_;
  NewtonOptions options_;
  Executor executor_;
  Probe probe_;
  HessianModel hessian_;
  Precision precision_;

  Point current_;
  Matrix probed_scores_;
  double start_residual_ = 0;
  double start_loss_ = 0;
  bool has_moved_ = false;

  Cholesky factor_;
  // Forming the Gram squares the condition number, so its rounding can outweigh a curvature that a
  // pass over the rows still resolves. A solve that shows this takes its products from passes.
  bool trusts_gram_ = true;
  bool hessian_is_current_ = false;
  // The multiple of K_mm in `factor_`, if the factor is of the present HessianModel.
  std::optional<double> factored_penalty_;
};

}  // namespace condex
