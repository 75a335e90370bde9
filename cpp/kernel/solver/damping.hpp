// The Levenberg–Marquardt strategy: the μD of (H + μD) δ = -g, and which steps to accept.
//
// D is K_mm, which damps in function space, plus one for the intercept. μ starts small, and J must
// fall. In the classic recipe D = I, μ starts at trace(H) / m, and the gradient's norm must fall.
#pragma once

#include "kernel/solver/problem.hpp"

namespace condex {

class Damping {
 public:
  // `hessian` is the loss's part of H, with the intercept last. The kernel's diagonal is one.
  Damping(const NewtonProblem& problem, const Matrix& hessian) : classic_(problem.options.classic) {
    const Index m = hessian.rows() - 1;
    if (classic_) {
      value_ = hessian.diagonal().head(m).mean() + problem.penalty;
      return;
    }
    // Damping far below the penalty changes nothing, so a failed step jumps at least to it.
    min_after_failure_ = std::max(problem.penalty, 1e-9 * (hessian(m, m) > 0 ? hessian(m, m) : 1));
    value_ = problem.quadratic() ? 1e-6 * problem.penalty : 0.01 * min_after_failure_;
  }

  double value() const { return value_; }
  // μD is this multiple of K_mm, plus μ on that many of the diagonal's last entries.
  double norm_multiple() const { return classic_ ? 0 : value_; }
  Index diagonal_entries(Index size) const { return classic_ ? size : 1; }

  // Comparisons with NaN are false, so a step that overflows is rejected.
  bool accepts(const NewtonProblem& problem, const Iterate& from, const Iterate& to) const {
    const bool flatter = problem.gradient(to).norm() < problem.gradient(from).norm();
    if (classic_) return flatter;
    // Near the minimum, rounding hides a decrease of J that the gradient still shows.
    const double before = problem.objective(from);
    return problem.objective(to) < before + (flatter ? kObjectiveRounding * std::abs(before) : 0);
  }

  void update(double step_length) {
    value_ = step_length == 1 ? value_ / 10 : std::max(10 * value_, min_after_failure_);
  }

 private:
  bool classic_;
  double value_;
  double min_after_failure_ = 0;
};

}  // namespace condex
