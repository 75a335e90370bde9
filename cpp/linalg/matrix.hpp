// Dense matrices, and products that are tiled over threads. Matrices are column-major, and a set of
// points has one point in each column.
//
// The order of every sum follows from the shapes alone, so the number of threads changes no result.
#pragma once

#include <Eigen/Core>
#include <span>

#include "base/executor.hpp"
#include "base/team.hpp"
#include "simd/matrix_loops.hpp"

namespace condex {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using MatrixView = Eigen::Ref<const Matrix>;
using MatrixRef = Eigen::Ref<Matrix>;
using simd::Transposed;

// The cost of a floating-point operation in a matrix product, for sizing jobs.
inline constexpr double kNanosecondsPerFlop = 0.026;

inline simd::Tile<const double> input_tile(const MatrixView& view) {
  return {view.data(), view.rows(), view.cols(), view.outerStride()};
}
inline simd::Tile<double> output_tile(MatrixRef view) {
  return {view.data(), view.rows(), view.cols(), view.outerStride()};
}
inline std::span<const double> values_of(const Matrix& matrix) {
  return {matrix.data(), static_cast<std::size_t>(matrix.size())};
}

// A matrix whose entries are not set, in huge pages if it is large.
Matrix large_matrix(Index rows, Index cols);

// Replaces the matrix by its sum over the team.
inline void sum_over(const Team& team, Matrix& matrix) {
  team.sum(std::span(matrix.data(), matrix.size()));
}
// The same for the lower triangle alone.
void sum_lower_over(const Team& team, Matrix& matrix);

// The sum of the products of corresponding entries.
inline double inner(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).sum(); }

// The side of the tiles into which to divide a dimension of `size`: at least `parts` of them, if
// each is still large enough to repay the packing of its operands.
Index tile_side(Index size, Index parts = 4);

Matrix multiply(const MatrixView& a, const MatrixView& b, const Executor& executor,
                Transposed transposed = Transposed::neither);

// A Gram of up to this many rows has too few tiles for many threads.
inline constexpr Index kSmallGram = 336;

// A matrix whose columns are made as they are needed.
struct FactorColumns {
  // Takes some consecutive columns, of which the first has this number. Any thread may call it.
  using Take = FunctionRef<void(Index first, const MatrixView& columns)>;
  // A number of columns that suits one task.
  static constexpr Index kPart = 32;

  Index count;
  // Gives `take` each column of the block once. Blocks come in order, and start at whole parts.
  FunctionRef<void(Range block, const Executor& executor, Take take)> supply;
};

// The lower triangle of gram += alpha · factor · factorᵀ
void add_gram(MatrixRef gram, double alpha, FactorColumns factor, const Executor& executor);
void add_gram(MatrixRef gram, double alpha, const MatrixView& factor, const Executor& executor);

// Copies the lower triangle into the upper.
void mirror_lower(Matrix& matrix, const Executor& executor);

}  // namespace condex
