// The best constant for a group of residuals under a smooth, robust loss.
//
// Sorting would not merge across a team. So the search only ever asks for integer sums over the
// residuals, and narrows an interval with the answers.
#pragma once

#include <vector>

#include "base/executor.hpp"
#include "base/statistics.hpp"
#include "base/team.hpp"
#include "objective/loss_function.hpp"

namespace condex {

// As Objective::line_search. It looks within the loss's width of each group's quantile, which is
// where the minimum of Huber's loss lies.
std::vector<double> newton_line_search(const LossFunction& loss,
                                       const std::vector<std::vector<WeightedValue>>& groups,
                                       const Team& team, const Executor& executor);

}  // namespace condex
