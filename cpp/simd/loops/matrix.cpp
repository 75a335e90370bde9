#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>

#include "simd/loops/panels.hpp"
#include "simd/loops/table.hpp"

namespace condex::simd {
namespace {

using namespace panels;
using In = MatrixLoops::In;
using Out = MatrixLoops::Out;
using Stride = Eigen::OuterStride<>;

Eigen::Map<const Eigen::MatrixXd, 0, Stride> map(In tile) {
  return {tile.data, tile.rows, tile.cols, Stride(tile.stride)};
}

Eigen::Map<Eigen::MatrixXd, 0, Stride> map(Out tile) {
  return {tile.data, tile.rows, tile.cols, Stride(tile.stride)};
}

In input(Out tile) { return {tile.data, tile.rows, tile.cols, tile.stride}; }

// Column j of the block is written from row `diagonal + j` down.
template <Index kStride>
[[gnu::flatten, gnu::noinline]] void add_block(Out c, double alpha, const double* a,
                                               const double* b, Index depth, Index diagonal) {
  unrolled<kWidth>([&](int j) {
    for (Index i = 0; i <= kHeight; i += 8) __builtin_prefetch(c.data + j * c.stride + i, 1);
  });
  const Sums sums = product<kStride>(a, b, {0, depth});
  if (c.rows == kHeight && c.cols == kWidth && diagonal + kWidth <= 1) {
    return unrolled<kWidth>([&](int j) {
      double* at = c.data + j * c.stride;
      (Column::load(at) + Column::all(alpha) * sums[j]).store(at);
    });
  }
  std::array<std::array<double, kHeight>, kWidth> values;
  unrolled<kWidth>([&](int j) { sums[j].store(values[j].data()); });
  for (Index j = 0; j < c.cols; ++j) {
    for (Index i = std::max<Index>(0, diagonal + j); i < c.rows; ++i) {
      c.data[j * c.stride + i] += alpha * values[j][i];
    }
  }
}

// C += alpha · A Bᵀ, for A in panels of kHeight rows and B in panels of kStride. With `lower`, C is
// square and what is above its diagonal is left alone.
template <Index kStride>
void add_panels(Out c, double alpha, const double* a, const double* b, Index depth, bool lower) {
  for (Index i = 0; i < c.rows; i += kHeight) {
    for (Index j = 0; j < (lower ? std::min(c.cols, i + kHeight) : c.cols); j += kWidth) {
      const Out block =
          c.block({i, std::min(i + kHeight, c.rows)}, {j, std::min(j + kWidth, c.cols)});
      add_block<kStride>(block, alpha, &a[i * kRoom], &b[(j - j % kStride) * kRoom + j % kStride],
                         depth, lower ? j - i : -kWidth);
    }
  }
}

// The same, for operands that are not packed.
void add_outer(Out c, double alpha, Operand<const double> a, Operand<const double> b, bool lower) {
  const Index left_size = round_up(c.rows, kHeight) * kRoom;
  double* left = buffer(left_size + round_up(c.cols, kWidth) * kRoom);
  double* right = left + left_size;
  for (const Range inner : Range{0, a.cols()}.split(kDepth)) {
    pack<kHeight>(a.block({0, c.rows}, inner), left);
    pack<kWidth>(b.block({0, c.cols}, inner), right);
    add_panels<kWidth>(c, alpha, left, right, inner.size(), lower);
  }
}

void multiply_add(Out c, double alpha, In a, In b, Transposed transposed) {
  add_outer(c, alpha, {a, transposed == Transposed::left}, {b, transposed != Transposed::right},
            /*lower=*/false);
}

void multiply_add_column(Out c, double alpha, In a, In b, Transposed transposed) {
  if (transposed == Transposed::left) {
    map(c).col(0).noalias() += alpha * map(a).transpose() * map(b).col(0);
  } else if (transposed == Transposed::right) {
    map(c).col(0).noalias() += alpha * map(a) * map(b).row(0).transpose();
  } else {
    map(c).col(0).noalias() += alpha * map(a) * map(b).col(0);
  }
}

// PackedRows holds slices of kDepth columns. A slice is tall panels and then narrow ones, unless
// the tall ones divide into narrow ones and so serve as both.
constexpr bool kSharesPanels = kHeight % kWidth == 0;

struct Slice {
  Slice(PackedRows a, Index column)
      : tall(a.data + column / kDepth * size(a.rows)),
        narrow(kSharesPanels ? tall : tall + size(a.rows) / 2) {}

  static Index size(Index rows) {
    return round_up(rows, PackedRows::kStep) * kRoom * (kSharesPanels ? 1 : 2);
  }

  double* tall;
  double* narrow;
};

Index packed_size(Index rows, Index cols) { return ceil_div(cols, kDepth) * Slice::size(rows); }

void pack_columns(In columns, Index first, PackedRows a) {
  for (Index done = 0; done < columns.cols;) {
    const Slice slice(a, first + done);
    const Index at = (first + done) % kDepth;
    const In part = columns.block({0, a.rows}, {done, std::min(columns.cols, done + kDepth - at)});
    pack<kHeight>({part}, slice.tall + at * kHeight);
    if (!kSharesPanels) pack<kWidth>({part}, slice.narrow + at * kWidth);
    done += part.cols;
  }
}

void add_gram_tile(Out gram, Range i, Range j, double alpha, PackedRows a, Index cols) {
  for (const Range inner : Range{0, cols}.split(kDepth)) {
    const Slice slice(a, inner.begin);
    add_panels<(kSharesPanels ? kHeight : kWidth)>(
        gram.block(i, j), alpha, slice.tall + i.begin * kRoom, slice.narrow + j.begin * kRoom,
        inner.size(), /*lower=*/i.begin == j.begin);
  }
}

// Replaces the rows of a tall panel by the solutions x of T x = row. T is packed, and is upper
// triangular if kBackward and lower otherwise.
template <bool kBackward>
[[gnu::flatten]] void substitute(const double* triangle, Index size, double* panel) {
  const Range all{0, size};
  for (Index step = 0; step < all.blocks(kWidth); ++step) {
    const Range block = all.block(kBackward ? all.blocks(kWidth) - 1 - step : step, kWidth);
    const double* narrow = triangle + block.begin * kRoom;
    Sums known = product(panel, narrow, kBackward ? Range{block.end, size} : Range{0, block.begin});
    unrolled<kWidth>([&](int turn) {
      const int j = kBackward ? kWidth - 1 - turn : turn;
      if (j >= block.size()) return;
      double* at = panel + (block.begin + j) * kHeight;
      const double* column = narrow + (block.begin + j) * kWidth;
      const Column x = (Column::load(at) - known[j]) * Column::all(1 / column[j]);
      x.store(at);
      unrolled<kWidth>([&](int later) {
        if (kBackward ? later >= j : later <= j) return;
        known[later] = multiply_add(x, Column::broadcast(column + later), known[later]);
      });
    });
  }
}

// For a triangle of at most kDepth rows. Each row of `sides` is one right-hand side.
void solve_small(In lower, Operand<double> sides, bool backward) {
  double* panel = buffer((kHeight + round_up(lower.rows, kWidth)) * kRoom);
  double* triangle = panel + kHeight * kRoom;
  pack<kWidth>({lower, backward}, triangle);
  for (const Range rows : Range{0, sides.rows()}.split(kHeight)) {
    const Operand<double> some = sides.block(rows, {0, lower.rows});
    pack<kHeight>({input(some.tile), some.transposed}, panel);
    (backward ? substitute<true> : substitute<false>)(triangle, lower.rows, panel);
    unpack(panel, some);
  }
}

void solve(In lower, Out b, Solve which) {
  const bool backward = which == Solve::backward;
  const bool from_right = which == Solve::from_right;
  const Operand<double> sides{b, !from_right};
  const Range all{0, lower.rows};
  for (Index step = 0; step < all.blocks(kDepth); ++step) {
    const Range block = all.block(backward ? all.blocks(kDepth) - 1 - step : step, kDepth);
    const Operand<double> solved = sides.block({0, sides.rows()}, block);
    solve_small(lower.block(block, block), solved, backward);
    const Range rest = backward ? Range{0, block.begin} : Range{block.end, all.end};
    if (rest.size() == 0) continue;
    const Out unsolved = sides.block({0, sides.rows()}, rest).tile;
    const In coupling = backward ? lower.block(block, rest) : lower.block(rest, block);
    if (from_right) {
      add_outer(unsolved, -1, {input(solved.tile)}, {coupling}, /*lower=*/false);
    } else {
      add_outer(unsolved, -1, {coupling, backward}, {input(solved.tile), true}, /*lower=*/false);
    }
  }
}

void solve_column(In lower, Out b, Solve which) {
  const auto matrix = map(lower);
  const auto factor = matrix.triangularView<Eigen::Lower>();
  if (which == Solve::backward) {
    factor.transpose().solveInPlace(map(b).col(0));
  } else {
    factor.solveInPlace(map(b).col(0));
  }
}

bool cholesky(Out a) {
  for (Index first = 0; first < a.rows; first += kHeight) {
    const Range block{first, std::min(first + kHeight, a.rows)};
    const Range rest{block.end, a.rows};
    auto diagonal = map(a.block(block, block));
    // Eigen's test of the pivots lets NaN through.
    if (ei::llt_inplace<double, Eigen::Lower>::unblocked(diagonal) >= 0 ||
        !diagonal.diagonal().allFinite()) {
      return false;
    }
    if (rest.size() == 0) break;
    const Out below = a.block(rest, block);
    solve(input(a.block(block, block)), below, Solve::from_right);
    add_outer(a.block(rest, rest), -1, {input(below)}, {input(below)}, /*lower=*/true);
  }
  return true;
}

}  // namespace

MatrixLoops matrix_loops() {
  return {multiply_add, packed_size, pack_columns,        add_gram_tile, cholesky,
          solve,        transpose,   multiply_add_column, solve_column};
}

}  // namespace condex::simd
