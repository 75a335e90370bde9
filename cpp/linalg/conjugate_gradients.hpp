// Preconditioned conjugate gradients for A x = b. A matrix counts as one long vector.
#pragma once

#include "base/function_ref.hpp"
#include "linalg/matrix.hpp"

namespace condex {

using LinearOperator = FunctionRef<Matrix(const Matrix&)>;

struct CgState {
  Matrix solution;
  Matrix residual;  // b - A x
  int products = 0;
  // How far ½ xᵀA x - bᵀx has fallen from zero.
  double decrease = 0;
  // The preconditioner's estimate of how much farther it can fall: ½ rᵀP⁻¹r.
  double remaining = 0;
};

// Starts at zero and takes at least one step, unless b is zero. Ends when `finished` says so, or at
// a direction without curvature.
CgState conjugate_gradients(LinearOperator multiply, LinearOperator precondition, const Matrix& b,
                            FunctionRef<bool(const CgState&)> finished);

}  // namespace condex
