#include "linalg/eigenpairs.hpp"

#include <algorithm>
#include <utility>

#include "base/random.hpp"

namespace condex {
namespace {

void project_out(const Matrix& basis, Matrix& block, const Executor& executor) {
  if (basis.cols() == 0 || block.cols() == 0) return;
  block -= multiply(basis, multiply(basis, block, executor, Transposed::left), executor);
}

// An orthonormal basis of what `block` adds to the orthonormal `basis`. Gram-Schmidt twice
// suffices.
Matrix orthonormalize(Matrix block, const Matrix& basis, const Executor& executor) {
  for (const double least_kept : {1e-12, 0.5}) {
    const Vector norms = block.colwise().norm();
    project_out(basis, block, executor);
    Index kept = 0;
    for (Index j = 0; j < block.cols(); ++j) {
      executor.poll();
      for (Index k = 0; k < kept; ++k)
        block.col(j) -= block.col(k).dot(block.col(j)) * block.col(k);
      const double norm = block.col(j).norm();
      if (norm > least_kept * norms[j]) block.col(kept++) = block.col(j) / norm;
    }
    block.conservativeResize(Eigen::NoChange, kept);
  }
  return block;
}

void append(Matrix& matrix, const Matrix& columns) {
  matrix.conservativeResize(Eigen::NoChange, matrix.cols() + columns.cols());
  matrix.rightCols(columns.cols()) = columns;
}

}  // namespace

KrylovResult krylov_eigenpairs(LinearOperator operate, Matrix start, KrylovGoal goal,
                               const Executor& executor) {
  constexpr Index kMaxBlocks = 7;
  constexpr Index kKeptBlocks = 3;
  constexpr double kRounding = 1e-14;
  Matrix basis(start.rows(), 0);
  Matrix images(start.rows(), 0);
  Matrix fresh = orthonormalize(std::move(start), basis, executor);
  const Index width = fresh.cols();
  for (Index products = 1;; ++products) {
    append(basis, fresh);
    append(images, operate(fresh));
    const bool restarts = basis.cols() >= kMaxBlocks * width;
    const Matrix projected = multiply(basis, images, executor, Transposed::left);
    const Eigenpairs ritz = dense_eigenpairs((projected + projected.transpose()) / 2,
                                             restarts ? kKeptBlocks * width : width, executor);
    Matrix residuals = multiply(images, ritz.vectors.leftCols(width), executor);
    project_out(basis, residuals, executor);
    bool converged = true;
    for (Index j = 0; j < goal.count; ++j) {
      converged &=
          residuals.col(j).norm() <= goal.tolerance * ritz.values[j] + kRounding * ritz.values[0];
    }
    if (!converged) fresh = orthonormalize(std::move(residuals), basis, executor);
    if (converged || products >= goal.max_products || fresh.cols() == 0) {
      return {{ritz.values.head(width), multiply(basis, ritz.vectors.leftCols(width), executor)},
              converged};
    }
    if (restarts) {
      basis = multiply(basis, ritz.vectors, executor);
      images = multiply(images, ritz.vectors, executor);
    }
  }
}

Matrix random_block(Index rows, Index cols) {
  Random random(0);
  Matrix block(rows, cols);
  std::generate_n(block.data(), block.size(), [&] { return random.uniform() - 0.5; });
  return block;
}

Eigenpairs leading_eigenpairs(Matrix a, Index count, const Executor& executor) {
  const Index width = count + std::max<Index>(count / 2, 8);
  if (a.rows() >= 16 * width) {
    const auto operate = [&](const Matrix& block) { return multiply(a, block, executor); };
    const KrylovResult result = krylov_eigenpairs(operate, random_block(a.rows(), width),
                                                  {count, 1e-11, 2 * a.rows() / width}, executor);
    if (result.converged) {
      return {result.pairs.values.head(count), result.pairs.vectors.leftCols(count)};
    }
  }
  return dense_eigenpairs(std::move(a), count, executor);
}

}  // namespace condex
