// C += alpha · A Bᵀ, the product in every Gram and Cholesky factorization.
//
// It is blocked as in Goto and van de Geijn (2008). Eigen 3.4's product uses half of AVX-512's
// registers and packs B a number at a time, which leaves it a third slower.
#pragma once

#include <algorithm>
#include <array>

#include "simd/loops/packet.hpp"
#include "simd/loops/vector.hpp"
#include "simd/matrix_loops.hpp"

namespace condex::simd {

// Room that the thread keeps for its next product. Where malloc hands large blocks straight back to
// the system, as in Dask's workers, the page faults of a new one would double the time.
inline double* packing_buffer(Index size) {
  thread_local Eigen::VectorXd buffer;
  if (buffer.size() < size) buffer.resize(size);
  return buffer.data();
}

class OuterProduct {
 public:
  // With `lower`, C is square and what is above its diagonal is left alone.
  static void add(Tile<double> c, double alpha, Tile<const double> a, Tile<const double> b,
                  bool lower) {
    const Index left_size = round_up(c.rows, kHeight) * kRoom;
    double* left = packing_buffer(left_size + round_up(c.cols, kWidth) * kRoom);
    double* right = left + left_size;
    for (Index first = 0; first < a.cols; first += kDepth) {
      const Index depth = std::min(kDepth, a.cols - first);
      pack<kHeight>({a.data + first * a.stride, a.rows, depth, a.stride}, left);
      pack<kWidth>({b.data + first * b.stride, b.rows, depth, b.stride}, right);
      for (Index i = 0; i < c.rows; i += kHeight) {
        for (Index j = 0; j < (lower ? std::min(c.cols, i + kHeight) : c.cols); j += kWidth) {
          const Tile<double> block{c.data + j * c.stride + i, std::min(kHeight, c.rows - i),
                                   std::min(kWidth, c.cols - j), c.stride};
          add_block(block, alpha, &left[i * kRoom], &right[j * kRoom], depth,
                    lower ? j - i : -kWidth);
        }
      }
    }
  }

 private:
  using Column = Packet<double, 3>;
  // A block of C fills most of the registers, and a panel of A half of the first cache level.
  static constexpr Index kHeight = Column::kSize;
  static constexpr Index kWidth = Index{4} * kRegisterRoom;
  static constexpr Index kDepth = 128;
  // A panel's columns: no power of two, so that panels do not compete for the same cache sets.
  static constexpr Index kRoom = kDepth + 1;

  // Panels of kRows rows, each column by column. The last is padded with zeros.
  template <Index kRows>
  static void pack(Tile<const double> tile, double* out) {
    const Index whole = tile.rows - tile.rows % kRows;
    for (Index k = 0; k < tile.cols; ++k, out += kRows) {
      const double* column = tile.data + k * tile.stride;
      for (Index i = 0; i < whole; i += kRows) {
        __builtin_prefetch(column + 2 * tile.stride + i);
        store(out + i * kRoom, load<std::array<double, kRows>>(column + i));
      }
      for (Index i = 0; whole < tile.rows && i < kRows; ++i) {
        out[whole * kRoom + i] = whole + i < tile.rows ? column[whole + i] : 0;
      }
    }
  }

  // Column j of the block is written from row `diagonal + j` down.
  [[gnu::flatten]] static void add_block(Tile<double> c, double alpha, const double* a,
                                         const double* b, Index depth, Index diagonal) {
    std::array<Column, kWidth> sums;
    unrolled<kWidth>([&](int j) {
      sums[j] = Column::all(0);
      for (Index i = 0; i <= kHeight; i += 8) __builtin_prefetch(c.data + j * c.stride + i, 1);
    });
#pragma GCC unroll 2
    for (Index k = 0; k < depth; ++k, a += kHeight, b += kWidth) {
      const Column column = Column::load(a);
      unrolled<kWidth>(
          [&](int j) { sums[j] = multiply_add(column, Column::broadcast(b + j), sums[j]); });
    }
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
};

}  // namespace condex::simd
