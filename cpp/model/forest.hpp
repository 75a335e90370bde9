// A sum of decision trees.
#pragma once

#include <memory>

#include "model/forest_description.hpp"
#include "model/term.hpp"
#include "serving/forest_inputs.hpp"
#include "serving/forest_sweep.hpp"
#include "serving/forest_walk.hpp"

namespace condex {

// It serves rows by ForestWalk or ForestSweep, whichever is faster for their number. Both add each
// output's trees to the score one by one in their order, so they give the same bits.
class Forest final : public Term {
 public:
  explicit Forest(ForestDescription description);
  // The layouts point into the description.
  Forest(const Forest&) = delete;
  Forest& operator=(const Forest&) = delete;

  const ForestDescription& description() const { return description_; }

  TermKind kind() const override { return TermKind::forest; }
  Index outputs() const override { return description_.outputs; }
  double nanoseconds_per_row() const override;
  void add_block(const Rows& rows, Range block, double* scores) const override;
  void add_row(const double* row, double* scores, Scratch& scratch) const override;
  std::shared_ptr<const Term> scaled(double factor) const override;

  void write(ByteWriter& out) const override { description_.write(out); }
  static std::shared_ptr<const Term> read(ByteReader& in, const Schema& schema, Index outputs);

 private:
  bool sweeps(Index rows) const;

  ForestDescription description_;
  ForestInputs inputs_;
  ForestWalk walk_;
  std::unique_ptr<const ForestSweep> sweep_;  // Null if the trees are too large for it.
  bool sweeps_one_row_ = false;
};

}  // namespace condex
