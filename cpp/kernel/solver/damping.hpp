// The Levenberg–Marquardt policy: the μ of (H + μD) δ = -g, and what counts as a step that helps.
#pragma once

#include <algorithm>
#include <cstdint>

#include "linalg/matrix.hpp"

namespace condex {

enum class DampingRule : std::uint8_t {
  // D = K_mm, which damps in function space. μ starts small, and a step helps if J falls.
  function_space,
  // D = I. μ starts at trace(H) / m, and a step helps if the gradient's norm falls.
  classic,
};

class Damping {
 public:
  // `hessian` is the data's part of H, with the intercept last. The kernel's diagonal is one.
  Damping(DampingRule rule, const Matrix& hessian, double penalty, bool quadratic) : rule_(rule) {
    const Index m = hessian.rows() - 1;
    if (classic()) {
      value_ = hessian.diagonal().head(m).mean() + penalty;
      return;
    }
    // Damping far below the penalty changes nothing, so a failed step jumps at least to it.
    const double curvature = hessian(m, m) > 0 ? hessian(m, m) : 1;
    least_after_failure_ = std::max(penalty, 1e-9 * curvature);
    value_ = quadratic ? 1e-6 * penalty : 0.1 * least_after_failure_;
  }

  bool classic() const { return rule_ == DampingRule::classic; }
  double value() const { return value_; }

  void relax() { value_ /= 10; }
  void stiffen() { value_ = std::max(10 * value_, least_after_failure_); }

 private:
  DampingRule rule_;
  double value_;
  double least_after_failure_ = 0;
};

}  // namespace condex
