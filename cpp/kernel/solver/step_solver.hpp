// Solves (H + μD) δ = -g by conjugate gradients, preconditioned with the Cholesky factor of a
// HessianModel. Where that model is exact, one product suffices, and this is a direct solve.
#pragma once

#include "kernel/solver/damping.hpp"
#include "kernel/solver/hessian.hpp"
#include "kernel/solver/stopping_rule.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/conjugate_gradients.hpp"

namespace condex {

class StepSolver {
 public:
  // It follows changes to the problem and the rule, which must outlive it.
  StepSolver(const NewtonProblem& problem, const StoppingRule& rule)
      : problem_(problem), rule_(rule), hessian_(problem) {}

  bool direct() const { return hessian_.uses_all_rows(); }
  // Of the last step's matrix.
  const Cholesky& factor() const { return factor_; }
  const HessianModel& hessian_at(const Iterate& at);
  // Of the Hessian at this very point, where those of steps may be a little out of date.
  const Cholesky& factor_at(const Iterate& at);
  void rebuild_hessian();
  void curvature_changed() { hessian_is_current_ = false; }
  // Forming the Gram squares the condition number, so its rounding can outweigh a curvature that a
  // pass over the rows still resolves. From now on, products come from passes.
  void distrust_gram() { trusts_gram_ = false; }

  const Cholesky& factorize(const Damping& damping);
  // A step that cannot be the `final` one is solved less exactly.
  CgState solve(const Iterate& from, const Damping& damping, bool final);
  // The end of the whole step. Where J is quadratic, this seldom costs a pass.
  Iterate advance(const Iterate& from, const CgState& step, const Damping& damping) const;

 private:
  bool classic() const { return problem_.options.classic; }
  Matrix regularizer_times(const Matrix& direction, const Damping& damping) const;
  Matrix loss_hessian_times(const Iterate& at, const Matrix& direction) const;
  CgState recentred(CgState step) const;

  const NewtonProblem& problem_;
  const StoppingRule& rule_;
  HessianModel hessian_;
  bool hessian_is_current_ = false;
  bool trusts_gram_ = true;
  Cholesky factor_;
  // The multiple of K_mm in `factor_`, if the factor is of the present HessianModel.
  std::optional<double> factored_multiple_;
};

}  // namespace condex
