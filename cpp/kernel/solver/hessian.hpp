// The data's part of the Hessian as a matrix, exact or sketched. One matrix serves all outputs,
// with their mean curvature, so softmax never forms its (classes · m)² Hessian.
//
// The exact Gram costs n·m². A sketch takes a few rows from each landmark's Voronoi cell, weighted
// to stand for the whole cell. It costs a few m³, and as a preconditioner it needs a third of the
// passes that the same number of uniformly drawn rows would.
#pragma once

#include <vector>

#include "base/random.hpp"
#include "kernel/solver/problem.hpp"

namespace condex {

// The rows to take from each cell that make the solve cheapest, or 0 if the exact Gram is cheaper.
Index sketch_rows_per_cell(const Basis& basis, const Dataset& data);

// Of the loss of some rows, at these outputs × rows scores.
struct RowDerivatives {
  RowDerivatives(const Objective& loss, const double* targets, const Matrix& scores);

  Matrix gradients;
  // One for all of a row's outputs.
  Vector curvatures;
};

class HessianModel {
 public:
  explicit HessianModel(const NewtonProblem& problem);

  bool uses_all_rows() const { return rows_per_cell_ == 0; }
  Index sketch_rows() const { return rows_per_cell_ * basis_->size(); }
  // The weighted mean of curvature · φφᵀ.
  const Matrix& matrix() const { return matrix_; }
  double mean_curvature() const { return matrix_.bottomRightCorner(1, 1).value(); }

  // Rebuilds the matrix if the rows' curvature at this point has moved by more than
  // `tolerance` of its total since the last build. Returns whether it did.
  bool update(const Iterate& at, const Objective& loss, double tolerance);

  // For squared error, where the matrix was built at a constant function: the weighted mean loss
  // there and its gradient, from the same rows as the matrix.
  const LossSums& loss_at_constant() const { return loss_at_constant_; }

 private:
  Vector weighted_curvatures(const Iterate& at) const;
  void sketch(const Matrix& coefficients);
  void build(const Dataset& rows, std::span<const double> weights, const Matrix& coefficients);

  const Basis* basis_;
  Executor executor_;
  Random random_;
  Index rows_per_cell_;
  Dataset pool_;                           // The rows that a sketch draws from.
  std::vector<std::vector<Index>> cells_;  // Their numbers, by nearest landmark.
  Vector weights_;                         // Each pool row's share in the last build.
  Matrix matrix_;
  LossSums loss_at_constant_;
};

}  // namespace condex
