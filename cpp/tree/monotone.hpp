// Monotone constraints on a finished tree.
#pragma once

#include <span>

#include "model/forest.hpp"

namespace condex::tree {

// Clamps the leaves' values until the tree obeys `monotone`, which has a sign for each column.
// Growing keeps Newton steps in order, but not the values that a line search puts in their place.
void enforce_monotone(std::span<const int> monotone, Tree& tree);

}  // namespace condex::tree
