#include "linalg/cholesky.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "simd/loops.hpp"

namespace condex {
namespace {

// Right-looking: factor a diagonal tile, solve for the panel below it, update what remains.
bool factor_in_place(Matrix& a, const Executor& executor) {
  const simd::MatrixLoops& loops = simd::loops().matrix;
  const Index size = a.rows();
  const Index side = std::min<Index>(tile_side(size), 192);
  for (Index first = 0; first < size; first += side) {
    const Index width = std::min(side, size - first);
    const auto diagonal = a.block(first, first, width, width);
    if (!loops.cholesky(output_tile(diagonal))) return false;
    const Range below{first + width, size};
    if (below.size() == 0) break;
    executor.sized_for(static_cast<double>(below.size() * width * width) * kNanosecondsPerFlop)
        .for_blocks(below, side, [&](Range rows, int) {
          loops.solve(input_tile(diagonal),
                      output_tile(a.block(rows.begin, first, rows.size(), width)),
                      simd::Solve::from_right);
        });
    add_gram(a.bottomRightCorner(below.size(), below.size()), -1,
             a.block(below.begin, first, below.size(), width), executor);
  }
  return true;
}

}  // namespace

void Cholesky::factor(FunctionRef<void(Matrix&)> assemble, const Executor& executor) {
  constexpr double kFirstJitter = 1e-15;
  constexpr double kLastJitter = 2e-6;
  for (;;) {
    assemble(lower_);
    const double scale = lower_.diagonal().mean();
    jitter_ = relative_jitter_ * (scale > 0 ? scale : 1);
    lower_.diagonal().array() += jitter_;
    if (factor_in_place(lower_, executor)) return;
    relative_jitter_ = std::max(kFirstJitter, 10 * relative_jitter_);
    if (relative_jitter_ > kLastJitter) {
      fail("the kernel system cannot be factored; raise the penalty or rescale y and the weights");
    }
  }
}

double Cholesky::log_determinant() const {
  double sum = 0;
  for (Index i = 0; i < size(); ++i) sum += std::log(lower_(i, i));
  return 2 * sum;
}

void solve_triangular(const MatrixView& lower, MatrixRef b, simd::Solve which,
                      const Executor& executor) {
  if (b.cols() == 1)
    return simd::loops().matrix.solve_column(input_tile(lower), output_tile(b), which);
  const double flops = static_cast<double>(lower.size()) * static_cast<double>(b.cols());
  // Narrower tasks for a large factor keep each one short.
  const Index width = std::min<Index>(tile_side(b.cols()), lower.rows() > 4000 ? 72 : 240);
  executor.sized_for(flops * kNanosecondsPerFlop)
      .for_blocks({0, b.cols()}, width, [&](Range cols, int) {
        simd::loops().matrix.solve(input_tile(lower),
                                   output_tile(b.middleCols(cols.begin, cols.size())), which);
      });
}

void Cholesky::solve_triangular(MatrixRef b, simd::Solve which, const Executor& executor) const {
  condex::solve_triangular(lower_, b, which, executor);
}

Matrix Cholesky::solve(Matrix b, const Executor& executor) const {
  solve_triangular(b, simd::Solve::forward, executor);
  solve_triangular(b, simd::Solve::backward, executor);
  return b;
}

Matrix Cholesky::inverse(const Executor& executor) const {
  // The lower triangle of columns j onward needs only the factor's trailing block from j.
  Matrix result = Matrix::Zero(size(), size());
  result.diagonal().setOnes();
  executor.sized_for(static_cast<double>(size() * lower_.size()) * kNanosecondsPerFlop)
      .for_blocks({0, size()}, 48, [&](Range cols, int) {
        const Index rest = size() - cols.begin;
        for (const simd::Solve which : {simd::Solve::forward, simd::Solve::backward}) {
          simd::loops().matrix.solve(
              input_tile(lower_.bottomRightCorner(rest, rest)),
              output_tile(result.block(cols.begin, cols.begin, rest, cols.size())), which);
        }
      });
  mirror_lower(result, executor);
  return result;
}

Cholesky factor_penalized(const MatrixView& matrix, double penalty, const Executor& executor) {
  Cholesky cholesky;
  cholesky.factor(
      [&](Matrix& system) {
        system = matrix;
        system.diagonal().array() += penalty;
      },
      executor);
  return cholesky;
}

}  // namespace condex
