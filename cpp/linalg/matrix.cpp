#include "linalg/matrix.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/platform.hpp"
#include "base/scratch.hpp"
#include "simd/loops.hpp"

namespace condex {
namespace {

// The half-sized diagonal tiles come last, to even out the threads' finishing times.
std::vector<std::pair<Range, Range>> lower_tiles(Range all, Index side) {
  std::vector<std::pair<Range, Range>> tiles;
  for (const Range j : all.split(side)) {
    for (const Range i : Range{j.end, all.end}.split(side)) tiles.emplace_back(i, j);
  }
  for (const Range i : all.split(side)) tiles.emplace_back(i, i);
  return tiles;
}

}  // namespace

Index tile_side(Index size, Index parts) {
  constexpr Index kStep = simd::PackedRows::kStep;
  return std::clamp(round_up(ceil_div(size, parts), kStep), 3 * kStep, 14 * kStep);
}

Matrix multiply(const MatrixView& a, const MatrixView& b, const Executor& executor,
                Transposed transposed) {
  const bool left = transposed == Transposed::left;
  const bool right = transposed == Transposed::right;
  const Range rows{0, left ? a.cols() : a.rows()};
  const Range cols{0, right ? b.rows() : b.cols()};
  Matrix product = Matrix::Zero(rows.size(), cols.size());
  // A product with few columns is bound by reading `a`.
  const auto flops = static_cast<double>(2 * a.size() * std::max<Index>(cols.size(), 8));
  const Executor sized = executor.sized_for(flops * kNanosecondsPerFlop);
  const bool one_column = cols.size() == 1;
  const Index parts = sized.threads() > 1 || one_column ? 4 : 1;
  const Index height = tile_side(rows.size(), parts);
  const Index width = tile_side(cols.size(), parts);
  const simd::MatrixLoops& loops = simd::loops().matrix;
  sized.for_each(rows.blocks(height) * cols.blocks(width), [&](Index task, int) {
    const Range i = rows.block(task % rows.blocks(height), height);
    const Range j = cols.block(task / rows.blocks(height), width);
    (one_column ? loops.multiply_add_column : loops.multiply_add)(
        output_tile(product.block(i.begin, j.begin, i.size(), j.size())), 1,
        left ? input_tile(a.middleCols(i.begin, i.size()))
             : input_tile(a.middleRows(i.begin, i.size())),
        right ? input_tile(b.middleRows(j.begin, j.size()))
              : input_tile(b.middleCols(j.begin, j.size())),
        transposed);
  });
  return product;
}

void add_gram(MatrixRef gram, double alpha, FactorColumns factor, const Executor& executor) {
  const Range all{0, gram.rows()};
  const double flops = static_cast<double>(gram.size()) * static_cast<double>(factor.count);
  const Executor sized = executor.sized_for(flops * kNanosecondsPerFlop);
  // One thread keeps a small factor in its own cache. Deeper blocks pass less often over the Gram.
  const bool in_cache = sized.threads() == 1 && all.size() <= kSmallGram;
  const Index depth = std::min<Index>(factor.count, in_cache ? 128 : 512);
  const Index side = in_cache ? kSmallGram : std::min<Index>(tile_side(all.size(), 6), 144);
  const std::vector<std::pair<Range, Range>> tiles = lower_tiles(all, side);

  const simd::MatrixLoops& loops = simd::loops().matrix;
  Scratch scratch;
  const Index size = loops.packed_size(all.size(), depth);
  const simd::PackedRows packed{scratch.take<double>(size), all.size()};
  platform::prefer_huge_pages(packed.data, size * sizeof(double));
  for (const Range block : Range{0, factor.count}.split(std::max<Index>(depth, 1))) {
    factor.supply(block, sized, [&](Index first, const MatrixView& columns) {
      loops.pack_columns(input_tile(columns), first - block.begin, packed);
    });
    sized.for_each(std::ssize(tiles), [&](Index task, int) {
      const auto [i, j] = tiles[task];
      loops.add_gram_tile(output_tile(gram), i, j, alpha, packed, block.size());
    });
  }
}

void add_gram(MatrixRef gram, double alpha, const MatrixView& factor, const Executor& executor) {
  const auto supply = [&](Range block, const Executor& within, FactorColumns::Take take) {
    within.for_blocks(block, FactorColumns::kPart, [&](Range part, int) {
      take(part.begin, factor.middleCols(part.begin, part.size()));
    });
  };
  add_gram(gram, alpha, FactorColumns{factor.cols(), supply}, executor);
}

Matrix large_matrix(Index rows, Index cols) {
  Matrix matrix(rows, cols);
  platform::prefer_huge_pages(matrix.data(), matrix.size() * sizeof(double));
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

void mirror_lower(Matrix& matrix, const Executor& executor) {
  constexpr Index kStrip = 32;  // Keeps the columns being read in cache.
  const Index size = matrix.rows();
  executor.sized_for(static_cast<double>(matrix.size()) / 2)
      .for_blocks({0, size}, kStrip, [&](Range strip, int) {
        for (Index i = strip.begin + 1; i < size; ++i) {
          for (Index j = strip.begin; j < std::min(i, strip.end); ++j) matrix(j, i) = matrix(i, j);
        }
      });
}

}  // namespace condex
