// One summand of a model's scores.
#pragma once

#include <cstdint>
#include <memory>

#include "base/bytes.hpp"
#include "base/scratch.hpp"
#include "data/rows.hpp"

namespace condex {

// A term's tag in the model file.
enum class TermKind : std::uint8_t { kernel, forest, last = forest };

// Immutable, so that any number of threads and models may share one.
class Term {
 public:
  virtual ~Term() = default;

  virtual TermKind kind() const = 0;
  virtual Index outputs() const = 0;
  // Roughly how long a row takes in a batch, from which the model chooses threads and block sizes.
  virtual double nanoseconds_per_row() const = 0;

  // Adds the term to outputs() scores for each row of the block. Both methods give the same bits.
  virtual void add_block(const Rows& rows, Range block, double* scores) const = 0;
  // The same for one coded row, with no lock and no memory but `scratch`.
  virtual void add_row(const double* row, double* scores, Scratch& scratch) const = 0;

  // This term times a number.
  virtual std::shared_ptr<const Term> scaled(double factor) const = 0;

  // Each kind also has a static `read(ByteReader&, const Schema&, Index outputs)`, which checks
  // everything that the methods above rely on.
  virtual void write(ByteWriter& out) const = 0;
};

}  // namespace condex
