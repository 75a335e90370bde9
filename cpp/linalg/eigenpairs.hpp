// The leading eigenpairs of symmetric matrices.
#pragma once

#include "linalg/conjugate_gradients.hpp"
#include "linalg/matrix.hpp"

namespace condex {

struct Eigenpairs {
  Vector values;   // Largest first.
  Matrix vectors;  // Orthonormal columns.
};

// By reduction to tridiagonal form, in 4/3 · size³ serial flops. Reads the lower triangle.
Eigenpairs dense_eigenpairs(Matrix a, Index count, const Executor& executor);

struct KrylovGoal {
  Index count;       // How many pairs must converge.
  double tolerance;  // Of each ‖A v - λ v‖, relative to λ.
  Index max_products;
};

struct KrylovResult {
  Eigenpairs pairs;  // As many as `start` has independent columns.
  bool converged;
};

// By a block Krylov method with thick restarts, for a positive semi-definite operator. Each product
// is with a block as wide as `start`, which must be no narrower than the goal's count.
KrylovResult krylov_eigenpairs(LinearOperator operate, Matrix start, KrylovGoal goal,
                               const Executor& executor);

// A start for krylov_eigenpairs that is the same at every call.
Matrix random_block(Index rows, Index cols);

// For a full positive semi-definite matrix, by whichever of the two is cheaper.
Eigenpairs leading_eigenpairs(Matrix a, Index count, const Executor& executor);

}  // namespace condex
