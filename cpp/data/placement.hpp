// Where one member's rows lie among those of its whole team.
//
// The team's rows are a sequence of partitions, each held by one member. A row's *number* is its
// place in that sequence. Samples, folds and rounding are keyed on numbers, so that they come out
// the same however the partitions are cut and whoever holds them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/index.hpp"
#include "base/team.hpp"

namespace condex {

class Placement {
 public:
  // A partition that this member holds.
  struct Run {
    Index partition;
    Range rows;
    Index first_number = 0;
  };

  // All the rows in one partition of a team of one.
  explicit Placement(Index rows)
      : team_(&Team::of_one()), partitions_(1), runs_{{0, {0, rows}}}, total_(rows) {}
  // `runs` cover the member's rows in order, and their partitions increase. The team must outlive
  // it. Asks the team.
  Placement(const Team& team, Index partitions, std::vector<Run> runs);

  const Team& team() const { return *team_; }
  std::span<const Run> runs() const { return runs_; }
  Index total() const { return total_; }

  Index number(Index row) const;
  // The row with this number, if this member holds it.
  std::optional<Index> row(Index number) const;

  // The placement of some of the rows, given in increasing order. Asks the team.
  Placement select(std::span<const Index> rows) const;

  // From `width` counts for each run, their sums over all earlier partitions for each run, followed
  // by their sums over all partitions. Asks the team.
  std::vector<Index> sums_before(std::span<const Index> counts, Index width) const;

 private:
  const Team* team_;
  Index partitions_;
  std::vector<Run> runs_;
  Index total_ = 0;
};

}  // namespace condex
