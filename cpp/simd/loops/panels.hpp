// The packed panels and the register block from which products and triangular solves are built, as
// in Goto and van de Geijn (2008).
//
// Eigen 3.4's own product uses half of AVX-512's registers and packs one side a number at a time,
// which leaves it a third slower. Its triangular solver is scalar along the diagonal.
#pragma once

#include <algorithm>
#include <array>

#include "simd/loops/packet.hpp"
#include "simd/loops/vector.hpp"
#include "simd/matrix_loops.hpp"

namespace condex::simd::panels {

using Column = Packet<double, 3>;
// A block of sums fills most of the registers, and a tall panel half of the first cache level.
inline constexpr Index kHeight = Column::kSize;
inline constexpr Index kWidth = Index{4} * kRegisterRoom;
inline constexpr Index kDepth = 128;
// A panel's columns: no power of two, so that panels do not compete for the same cache sets.
inline constexpr Index kRoom = kDepth + 1;

// A tile or its transpose.
template <class T>
struct Operand {
  Tile<T> tile;
  bool transposed = false;

  Index rows() const { return transposed ? tile.cols : tile.rows; }
  Index cols() const { return transposed ? tile.rows : tile.cols; }
  Operand block(Range i, Range j) const {
    return {transposed ? tile.block(j, i) : tile.block(i, j), transposed};
  }
};

// Room that the thread keeps for its next call. Where malloc hands large blocks straight back to
// the system, as in Dask's workers, the page faults of a new one would double the time.
inline double* buffer(Index size) {
  thread_local Eigen::VectorXd kept;
  // Not `resize`, which would keep the freed block if the allocation failed.
  if (kept.size() < size) kept = Eigen::VectorXd(size);
  return kept.data();
}

[[gnu::flatten]] inline void transpose(Tile<const double> from, double* to, Index stride) {
  using P = Packet<double>;
  const Index rows = from.rows - from.rows % P::kSize;
  const Index cols = from.cols - from.cols % P::kSize;
  for (Index j = 0; j < cols; j += P::kSize) {
    for (Index i = 0; i < rows; i += P::kSize) {
      ei::PacketBlock<P::Raw> square;
      unrolled<P::kSize>(
          [&](int k) { square.packet[k] = P::load(from.data + (j + k) * from.stride + i).raw[0]; });
      ei::ptranspose(square);
      unrolled<P::kSize>([&](int k) { P{{square.packet[k]}}.store(to + (i + k) * stride + j); });
    }
  }
  for (Index j = rows == from.rows ? cols : 0; j < from.cols; ++j) {
    for (Index i = j < cols ? rows : 0; i < from.rows; ++i) {
      to[i * stride + j] = from.data[j * from.stride + i];
    }
  }
}

// Writes panels of kRows rows, each column by column. The last is padded with zeros.
template <Index kRows>
void pack(Operand<const double> operand, double* out) {
  const Range all{0, operand.rows()};
  const Index whole = all.end - all.end % kRows;
  if (whole < all.end) std::fill_n(out + whole * kRoom, kRows * operand.cols(), 0.0);
  if (operand.transposed) {
    for (const Range rows : all.split(kRows)) {
      transpose(operand.block(rows, {0, operand.cols()}).tile, out + rows.begin * kRoom, kRows);
    }
    return;
  }
  const Tile<const double> tile = operand.tile;
  for (Index k = 0; k < tile.cols; ++k, out += kRows) {
    const double* column = tile.data + k * tile.stride;
    for (Index i = 0; i < whole; i += kRows) {
      __builtin_prefetch(column + 2 * tile.stride + i);
      store(out + i * kRoom, load<std::array<double, kRows>>(column + i));
    }
    for (Index i = 0; i < kRows && whole + i < tile.rows; ++i) {
      out[whole * kRoom + i] = column[whole + i];
    }
  }
}

// The inverse of `pack`, for one tall panel.
inline void unpack(const double* panel, Operand<double> out) {
  if (out.transposed) {
    return transpose({panel, out.rows(), out.cols(), kHeight}, out.tile.data, out.tile.stride);
  }
  for (Index k = 0; k < out.cols(); ++k) {
    std::copy_n(panel + k * kHeight, out.rows(), out.tile.data + k * out.tile.stride);
  }
}

using Sums = std::array<Column, kWidth>;

// Some columns of a tall panel, times the transpose of the same columns of a narrow one, which lie
// kStride apart.
template <Index kStride = kWidth>
[[gnu::always_inline]] inline Sums product(const double* tall, const double* narrow,
                                           Range columns) {
  Sums sums;
  unrolled<kWidth>([&](int j) { sums[j] = Column::all(0); });
#pragma GCC unroll 2
  for (Index k = columns.begin; k < columns.end; ++k) {
    const Column column = Column::load(tall + k * kHeight);
    unrolled<kWidth>([&](int j) {
      sums[j] = multiply_add(column, Column::broadcast(narrow + k * kStride + j), sums[j]);
#if defined(__clang__) && defined(__AVX2__) && !defined(__AVX512F__)
      // Clang would start the next broadcast early, and spill a sum to make room for it.
      asm volatile("" : "+x"(sums[j].raw[0]), "+x"(sums[j].raw[1]), "+x"(sums[j].raw[2])::"memory");
#endif
    });
  }
  return sums;
}

}  // namespace condex::simd::panels
