// A rank-revealing Cholesky factorization of a positive semi-definite matrix, which pivots on the
// largest remaining diagonal entry (Higham, 1990): A[pivots, pivots] = L Lᵀ.
#pragma once

#include <vector>

#include "linalg/matrix.hpp"

namespace condex {

struct PivotedCholesky {
  std::vector<Index> pivots;  // As many as the rank.
  Matrix lower;               // What lies above its diagonal is not cleared.
  // The most negative diagonal entry that remained, as a positive share of the largest of A. It is
  // of the order of rounding if A is positive semi-definite.
  double deficit;

  Index rank() const { return lower.rows(); }
  // L⁻ᵀ, which is upper triangular.
  Matrix inverse_transposed(const Executor& executor) const;
};

// Reads the lower triangle. Stops when the remaining diagonal is below `tolerance` times the
// largest diagonal entry of A, or is no larger than the noise that its negative entries show.
PivotedCholesky pivoted_cholesky(Matrix a, double tolerance, const Executor& executor);

}  // namespace condex
