// Evaluates a kernel expansion, one tile of rows at a time.
#pragma once

#include <span>

#include "serving/engine.hpp"

namespace condex {

class KernelEngine : public Engine {
 public:
  using Intercept = std::span<const double>;

  // Writes the term plus an intercept, which may be empty, for each row of the block. A feature map
  // in the precision of `out` needs no buffer between.
  virtual void write_block(const Rows& rows, Range block, Intercept intercept,
                           float* out) const = 0;
  virtual void write_block(const Rows& rows, Range block, Intercept intercept,
                           double* out) const = 0;
  // A number of rows that suits write_block, and takes a small part of a second.
  virtual Index block_rows() const = 0;
};

}  // namespace condex
