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

struct MatrixLoops {
  using In = Tile<const double>;
  using Out = Tile<double>;

  // C += alpha · A B. An entry has the same bits however C is cut into tiles, here and in the next.
  void (*multiply_add)(Out c, double alpha, In a, In b, Transposed transposed);
  // The lower triangle of C += alpha · A Aᵀ
  void (*rank_update)(Out c, double alpha, In a);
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
