// Finds which combinations of the weightiest columns the training rows have, so that a hole which
// no one column shows is also noticed.
#pragma once

#include <span>

#include "data/rows.hpp"
#include "model/distribution.hpp"

namespace condex {

// `holes` are those of find_holes, which has measured each column's effect. The region has no
// columns unless at least two matter.
Region find_region(const Rows& rows, std::span<const Hole> holes);

}  // namespace condex
