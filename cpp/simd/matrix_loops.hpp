// Serial dense algebra on column-major tiles. linalg/ spreads them over threads.
#pragma once

#include <cstdint>

#include "base/index.hpp"

namespace condex::simd {

template <class T>
struct Tile {
  T* data;
  Index rows;
  Index cols;
  Index stride;  // Elements from one column to the next.

  Tile block(Range i, Range j) const {
    return {data + j.begin * stride + i.begin, i.size(), j.size(), stride};
  }
};

// Which operand of a product is transposed.
enum class Transposed : std::uint8_t { neither, left, right };

// The inverse of a lower-triangular L that is applied to B.
enum class Solve : std::uint8_t {
  forward,     // L⁻¹ B
  backward,    // L⁻ᵀ B
  from_right,  // B L⁻ᵀ
};

// A matrix A in the order in which products read it, so that all the tiles of A Aᵀ share one copy.
struct PackedRows {
  // A tile starts at a multiple of this: whole blocks of registers, in any instruction set.
  static constexpr Index kStep = 24;

  double* data;
  Index rows;
};

struct MatrixLoops {
  using In = Tile<const double>;
  using Out = Tile<double>;

  // C += alpha · A B. An entry has the same bits however C is cut into tiles, here and in a Gram.
  void (*multiply_add)(Out c, double alpha, In a, In b, Transposed transposed);
  // The numbers that a PackedRows of this shape holds.
  Index (*packed_size)(Index rows, Index cols);
  // Sets the columns of A from `first` on.
  void (*pack_columns)(In columns, Index first, PackedRows a);
  // Tile (i, j) of the lower triangle of G += alpha · A Aᵀ, where A has `cols` columns.
  void (*add_gram_tile)(Out gram, Range i, Range j, double alpha, PackedRows a, Index cols);
  // Replaces the lower triangle by its Cholesky factor. False if it is not positive definite.
  bool (*cholesky)(Out a);
  // A right-hand side gets the same bits whichever others are with it.
  void (*solve)(In lower, Out b, Solve which);
  // Writes Aᵀ, with `stride` elements from one of its columns to the next.
  void (*transpose)(In a, double* out, Index stride);

  // With one column, each number of the matrix is read once, so these two do not pack it.
  void (*multiply_add_column)(Out c, double alpha, In a, In b, Transposed transposed);
  void (*solve_column)(In lower, Out b, Solve which);
};

}  // namespace condex::simd
