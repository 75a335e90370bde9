// The exact best value of a leaf under the absolute, quantile and Huber losses.
//
// Sorting would not merge across a team. So the search only ever asks for integer sums over the
// leaf's residuals, and narrows an interval with the answers.
#pragma once

#include <vector>

#include "base/executor.hpp"
#include "base/statistics.hpp"
#include "base/team.hpp"
#include "objective/loss.hpp"

namespace condex::tree {

using LeafResiduals = std::vector<std::vector<WeightedValue>>;

// For each leaf, the v that minimizes the weighted loss of the team's residuals less v; or zero if
// there are none.
std::vector<double> line_search(const Loss& loss, LeafResiduals leaves, const Team& team,
                                const Executor& executor);

}  // namespace condex::tree
