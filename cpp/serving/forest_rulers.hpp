// Reduces a forest's inputs to bytes, on which every split can be decided.
#pragma once

#include <cstdint>
#include <vector>

#include "base/function_ref.hpp"
#include "data/cuts.hpp"
#include "serving/forest_inputs.hpp"

namespace condex {

// Gives a number's rank among some of its input's thresholds, or a category's level. A missing
// value is simd::kMissingByte.
struct Ruler {
  Index input;
  Cuts cuts;
};

class ForestRulers {
 public:
  // Where a split's threshold lies. The bytes above `rank` go right.
  struct Mark {
    Index ruler;
    std::uint8_t rank;
  };

  // The first trees, as many as need no more than this many rulers.
  static Trees longest_run(Trees trees, Index rulers);

  // `inputs` must outlive it.
  explicit ForestRulers(const ForestInputs& inputs);

  const ForestInputs& inputs() const { return *inputs_; }
  // They are in the order of their inputs.
  Index size() const { return std::ssize(rulers_); }
  const Ruler& operator[](Index ruler) const { return rulers_[ruler]; }
  bool has_levels(Index ruler) const { return (*inputs_)[rulers_[ruler].input].has_levels; }
  Mark mark_of(const TreeNode& split) const;

  // Calls `visit(ruler, lane)` for each in turn. The lane has simd::kTileRows bytes, of which the
  // first are those of the tile's rows.
  using Visitor = FunctionRef<void(Index, const std::uint8_t*)>;
  void for_lanes(const Rows& rows, Range tile, Visitor visit) const;

 private:
  void measure(Index ruler, const double* values, Index count, std::uint8_t* lane) const;
  void for_lanes_of_entries(const Rows& rows, Range tile, Visitor visit) const;

  const ForestInputs* inputs_;
  std::vector<Ruler> rulers_;
  std::vector<Index> starts_;  // Each input's first ruler, and then the end of the last's.
};

}  // namespace condex
