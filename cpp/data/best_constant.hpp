// Where every learner starts.
#pragma once

#include <span>
#include <vector>

#include "base/executor.hpp"
#include "data/dataset.hpp"

namespace condex {

// The scores that minimize the loss when every row gets the same ones, on top of its offset. For
// a robust loss it is a quantile, and for one without a value, zero. Throws InputError if there are
// none, as for counts that are all 0.
std::vector<double> best_constant(const Dataset& data, const Executor& executor);

// The objective, with the automatic width for these scores' residuals if it needs a width.
Objective objective_at(const Dataset& data, std::span<const double> constant);

}  // namespace condex
