#include "linalg/matrix.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/pages.hpp"
#include "simd/loops.hpp"

namespace condex {

Index tile_side(Index size) {
  // Multiples of the product kernel's register block: enough tiles to share out, and each large
  // enough to repay the packing of its operands.
  constexpr Index kStep = 24;
  return std::clamp(round_up(ceil_div(size, 4), kStep), 3 * kStep, 14 * kStep);
}

Matrix multiply(const MatrixView& a, const MatrixView& b, const Executor& executor,
                Transposed transposed) {
  const bool left = transposed == Transposed::left;
  const bool right = transposed == Transposed::right;
  const Range rows{0, left ? a.cols() : a.rows()};
  const Range cols{0, right ? b.rows() : b.cols()};
  const Index height = tile_side(rows.size());
  const Index width = tile_side(cols.size());
  Matrix product = Matrix::Zero(rows.size(), cols.size());
  // A product with few columns is bound by reading `a`.
  const auto flops = static_cast<double>(2 * a.size() * std::max<Index>(cols.size(), 8));
  executor.sized_for(flops * kNanosecondsPerFlop)
      .for_each(rows.blocks(height) * cols.blocks(width), [&](Index task, int) {
        const Range i = rows.block(task % rows.blocks(height), height);
        const Range j = cols.block(task / rows.blocks(height), width);
        simd::loops().matrix.multiply_add(
            output_tile(product.block(i.begin, j.begin, i.size(), j.size())), 1,
            left ? input_tile(a.middleCols(i.begin, i.size()))
                 : input_tile(a.middleRows(i.begin, i.size())),
            right ? input_tile(b.middleRows(j.begin, j.size()))
                  : input_tile(b.middleCols(j.begin, j.size())),
            transposed);
      });
  return product;
}

void add_gram(MatrixRef gram, double alpha, const MatrixView& factor, const Executor& executor) {
  const Range all{0, gram.rows()};
  const Index side = tile_side(all.size());
  const Index count = all.blocks(side);
  // The half-sized diagonal tiles come last, to even out the threads' finishing times.
  std::vector<std::pair<Range, Range>> tiles;
  for (Index j = 0; j < count; ++j) {
    for (Index i = j + 1; i < count; ++i)
      tiles.emplace_back(all.block(i, side), all.block(j, side));
  }
  for (Index i = 0; i < count; ++i) tiles.emplace_back(all.block(i, side), all.block(i, side));

  const simd::MatrixLoops& loops = simd::loops().matrix;
  const double flops = static_cast<double>(gram.size()) * static_cast<double>(factor.cols());
  executor.sized_for(flops * kNanosecondsPerFlop).for_each(std::ssize(tiles), [&](Index task, int) {
    const auto [i, j] = tiles[task];
    const auto out = output_tile(gram.block(i.begin, j.begin, i.size(), j.size()));
    const auto left = input_tile(factor.middleRows(i.begin, i.size()));
    if (i.begin == j.begin) return loops.rank_update(out, alpha, left);
    loops.multiply_add(out, alpha, left, input_tile(factor.middleRows(j.begin, j.size())),
                       Transposed::right);
  });
}

Matrix large_matrix(Index rows, Index cols) {
  Matrix matrix(rows, cols);
  prefer_huge_pages(matrix.data(), matrix.size() * sizeof(double));
  return matrix;
}

void sum_lower_over(const Team& team, Matrix& matrix) {
  if (!team.has_others()) return;
  const Index size = matrix.rows();
  Matrix packed = large_matrix(size * (size + 1) / 2, 1);
  const auto part = [&](Index j) {
    return packed.middleRows(j * size - j * (j - 1) / 2, size - j);
  };
  for (Index j = 0; j < size; ++j) part(j) = matrix.col(j).tail(size - j);
  sum_over(team, packed);
  for (Index j = 0; j < size; ++j) matrix.col(j).tail(size - j) = part(j);
}

void mirror_lower(Matrix& matrix) {
  constexpr Index kStrip = 32;  // Keeps the rows being written in cache.
  const Index size = matrix.rows();
  for (Index first = 0; first < size; first += kStrip) {
    for (Index i = first + 1; i < size; ++i) {
      for (Index j = first; j < std::min(i, first + kStrip); ++j) matrix(j, i) = matrix(i, j);
    }
  }
}

}  // namespace condex
