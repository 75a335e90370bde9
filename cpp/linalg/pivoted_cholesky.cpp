#include "linalg/pivoted_cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "simd/loops.hpp"

namespace condex {
namespace {

// Exchanges rows and columns i < j of a symmetric matrix that is held as its lower triangle, in the
// columns from `first` on.
void exchange(Matrix& a, Index first, Index i, Index j) {
  a.row(i).segment(first, i - first).swap(a.row(j).segment(first, i - first));
  std::swap(a(i, i), a(j, j));
  for (Index k = i + 1; k < j; ++k) std::swap(a(k, i), a(j, k));
  a.col(i).tail(a.rows() - j - 1).swap(a.col(j).tail(a.rows() - j - 1));
}

}  // namespace

// Left-looking within a panel of columns, after which the rest is updated by one product.
PivotedCholesky pivoted_cholesky(Matrix a, double tolerance, const Executor& executor) {
  constexpr Index kPanel = 48;
  const Index size = a.rows();
  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::vector<Index> exchanged;
  Vector remaining = a.diagonal();
  const double scale = remaining.cwiseAbs().maxCoeff();
  double deficit = 0;
  Index rank = 0;
  for (Index first = 0; rank < size; ++rank) {
    if (rank == first + kPanel) {
      add_gram(a.bottomRightCorner(size - rank, size - rank), -1,
               a.block(rank, first, size - rank, kPanel), executor);
      first = rank;
    }
    Index best = 0;
    const double pivot = remaining.tail(size - rank).maxCoeff(&best);
    deficit = std::max(deficit, -remaining.tail(size - rank).minCoeff());
    if (!(pivot > std::max(tolerance * scale, deficit))) break;
    best += rank;
    exchanged.push_back(best);
    if (best != rank) exchange(a, first, rank, best);
    std::swap(order[rank], order[best]);
    std::swap(remaining[rank], remaining[best]);

    const Index below = size - rank - 1;
    auto column = a.col(rank).tail(below);
    for (Index k = first; k < rank; ++k) column -= a(rank, k) * a.col(k).tail(below);
    a(rank, rank) = std::sqrt(pivot);
    column /= a(rank, rank);
    remaining.tail(below) -= column.cwiseAbs2();
  }
  // The exchanges of later panels reach each column only now, while it is in cache.
  for (Index j = 0; j < rank; ++j) {
    for (Index i = round_up(j + 1, kPanel); i < rank; ++i) std::swap(a(i, j), a(exchanged[i], j));
  }
  order.resize(rank);
  a.conservativeResize(rank, rank);
  return {std::move(order), std::move(a), scale > 0 ? deficit / scale : 0};
}

Matrix PivotedCholesky::inverse_transposed(const Executor& executor) const {
  // Columns up to j need only the factor's leading block up to j. The longest tasks go first.
  constexpr Index kWidth = 72;
  const Range all{0, rank()};
  Matrix result = Matrix::Identity(rank(), rank());
  executor.sized_for(static_cast<double>(rank() * lower.size()) * kNanosecondsPerFlop / 3)
      .for_each(all.blocks(kWidth), [&](Index task, int) {
        const Range cols = all.block(all.blocks(kWidth) - 1 - task, kWidth);
        simd::loops().matrix.solve(input_tile(lower.topLeftCorner(cols.end, cols.end)),
                                   output_tile(result.block(0, cols.begin, cols.end, cols.size())),
                                   simd::Solve::backward);
      });
  return result;
}

}  // namespace condex
