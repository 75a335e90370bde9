// The exact best value of a leaf under the absolute, quantile and Huber losses.
//
// Sorting would not merge across shards. So the search only ever asks for integer sums over the
// leaf's residuals, and narrows an interval with the answers.
#pragma once

#include <span>
#include <vector>

#include "base/statistics.hpp"
#include "loss/loss.hpp"
#include "model/forest_description.hpp"

namespace condex::tree {

// The v that minimizes the weighted loss of the residuals less v; zero if there are none.
double line_search(const Loss& loss, std::vector<WeightedValue> residuals);

// Clamps the leaves' values until the tree obeys `monotone`, which has a sign for each column.
// Growing keeps Newton steps in order, but not the values that a line search puts in their place.
void enforce_monotone(std::span<const int> monotone, Tree& tree);

}  // namespace condex::tree
