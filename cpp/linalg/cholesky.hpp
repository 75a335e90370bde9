// A tiled, parallel, in-place Cholesky factorization A = L Lᵀ.
#pragma once

#include "base/function_ref.hpp"
#include "linalg/matrix.hpp"

namespace condex {

class Cholesky {
 public:
  // Factors the positive semi-definite matrix whose lower triangle `assemble` writes. Where
  // rounding has made it indefinite, it is assembled again with jitter added to its diagonal, ten
  // times more at each failure. Throws InputError if even a millionth of its mean diagonal does not
  // suffice.
  //
  // The search starts from the last factorization's jitter, as a share of the diagonal.
  void factor(FunctionRef<void(Matrix&)> assemble, const Executor& executor);

  Index size() const { return lower_.rows(); }
  // What was added to each diagonal entry.
  double jitter() const { return jitter_; }
  // As a preconditioner, a factor with jitter overlooks directions that only more products find.
  int products_to_trust() const { return jitter_ == 0 ? 0 : 8; }
  double log_determinant() const;

  // A⁻¹ b
  Matrix solve(Matrix b, const Executor& executor) const;
  // L⁻¹ b or L⁻ᵀ b, in place.
  void solve_triangular(MatrixRef b, simd::Solve which, const Executor& executor) const;
  Matrix inverse(const Executor& executor) const;

 private:
  Matrix lower_;
  double relative_jitter_ = 0;
  double jitter_ = 0;
};

// The factor of matrix + penalty · I.
Cholesky factor_penalized(const MatrixView& matrix, double penalty, const Executor& executor);

// L⁻¹ b or L⁻ᵀ b, in place, for any lower-triangular L.
void solve_triangular(const MatrixView& lower, MatrixRef b, simd::Solve which,
                      const Executor& executor);

}  // namespace condex
