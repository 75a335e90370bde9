// The exact best value of a leaf under the absolute, quantile and Huber losses.
//
// Sorting would not merge across a team. So the search only ever asks for integer sums over the
// leaf's residuals, and narrows an interval with the answers.
#pragma once

#include <span>
#include <vector>

#include "base/executor.hpp"
#include "base/statistics.hpp"
#include "base/team.hpp"
#include "loss/loss.hpp"
#include "model/forest_description.hpp"

namespace condex::tree {

using LeafResiduals = std::vector<std::vector<WeightedValue>>;

// For each leaf, the v that minimizes the weighted loss of the team's residuals less v; or zero if
// there are none.
std::vector<double> line_search(const Loss& loss, LeafResiduals leaves, const Team& team,
                                const Executor& executor);

// Clamps the leaves' values until the tree obeys `monotone`, which has a sign for each column.
// Growing keeps Newton steps in order, but not the values that a line search puts in their place.
void enforce_monotone(std::span<const int> monotone, Tree& tree);

}  // namespace condex::tree
