// How rows are held out when the user gives no splitter and no validation set.
#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.hpp"

namespace condex {

// Deals the rows at random into `folds` equal folds, each with its share of every class or of the
// positive counts, and returns the splits that hold out the first `count` of them. Needs 2 ≤ folds
// ≤ data.total().
std::vector<Split> random_splits(const Dataset& data, Index folds, Index count, std::uint64_t seed);

}  // namespace condex
