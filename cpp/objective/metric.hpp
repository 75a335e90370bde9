// Judges raw scores on held-out rows, and tells a real improvement from chance.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "base/executor.hpp"
#include "base/team.hpp"
#include "objective/objective.hpp"

namespace condex {

// A row for each block of held-out rows, and a column for each output that is judged apart. The
// entries add up to the weighted mean loss.
using BlockLosses = Eigen::ArrayXXd;

// The paired test: for each column, how far the loss fell, in standard errors of that fall. It has
// no units, and a row whose loss is huge on both sides does not affect it. One block has no spread,
// so any change in it is infinite.
Eigen::ArrayXd improvement(const BlockLosses& before, const BlockLosses& after);
// The improvement that earns more rounds, another penalty or a place in a blend. It is low because
// going on costs only time, where stopping too soon costs accuracy.
inline constexpr double kWorthwhile = 0.5;

class Metric {
 public:
  // From the scores of the rows that are here to a user's measure of all the team's rows, which is
  // higher for a better fit.
  using Scorer = std::function<double(std::span<const double> scores)>;

  struct HeldOut {
    std::vector<double> targets;
    // They add up to one over the team.
    std::vector<double> weights;
    std::vector<std::int32_t> block_of_row;
    Index blocks;
    const Team* team;
  };

  // A scorer replaces the loss, and gives one block and one column.
  Metric(Objective loss, HeldOut rows, Scorer scorer)
      : loss_(std::move(loss)), rows_(std::move(rows)), scorer_(std::move(scorer)) {}

  // Asks the team.
  BlockLosses operator()(std::span<const double> scores, const Executor& executor) const;

 private:
  Objective loss_;
  HeldOut rows_;
  Scorer scorer_;
};

// Follows an iterative fit's held-out losses. An output stops when they have not clearly fallen in
// `patience` iterations.
class EarlyStopping {
 public:
  EarlyStopping(Index patience, BlockLosses start)
      : patience_(patience), marks_(std::move(start)), stalls_(marks_.cols()) {}

  void observe(const BlockLosses& losses);
  bool has_stopped(Index output) const {
    return stalls_[stalls_.size() == 1 ? 0 : output] >= patience_;
  }

 private:
  Index patience_;
  // For each column, the losses at its last clear fall, and the iterations since.
  BlockLosses marks_;
  std::vector<Index> stalls_;
};

}  // namespace condex
