// Rows together with what is to be learnt from them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "loss/loss.hpp"

namespace condex {

// A block of a dataset's targets, weights and offsets, one row after another.
struct Outcomes {
  std::vector<double> targets;
  std::vector<double> weights;
  std::vector<double> offsets;
};

// A view, like Rows. The arrays are indexed by position in the table.
struct Dataset {
  Rows rows;
  Loss loss;
  std::span<const double> targets;  // loss.targets_per_row() a row
  std::span<const double> weights;  // One a row, or empty for all ones.
  std::span<const double> offsets;  // loss.outputs() a row, or empty for all zeros.
  // Owns the arrays, if the rows were gathered.
  std::shared_ptr<const Outcomes> gathered{};

  Index size() const { return rows.size(); }
  Index total() const { return rows.total(); }
  const Team& team() const { return rows.team(); }
  double weight(Index row) const { return weights.empty() ? 1 : weights[rows.position(row)]; }
  void read(Range block, Outcomes& out) const;

  // These ask the team, and mean what they do for Rows.
  double total_weight() const;
  Dataset select(std::vector<Index> indices) const;
  Dataset gather(std::vector<Index> numbers) const;
  Dataset sample(Random& random, Index count) const {
    return gather(random.sample(total(), count));
  }
  // The same rows at every call.
  Dataset sample(Index count) const { return gather(Random(0).sample(total(), count)); }
};

// Rows to fit on, and other rows on which to judge that fit.
struct Split {
  Dataset train;
  Dataset held_out;
};

// The scores that minimize the loss when every row gets the same ones, on top of its offset. For
// Huber's loss it is the median. Throws InputError if there are none, as for counts that are all 0.
std::vector<double> best_constant(const Dataset& data, const Executor& executor);

}  // namespace condex
