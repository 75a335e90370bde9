// Where every learner starts.
#pragma once

#include <vector>

#include "base/executor.hpp"
#include "data/dataset.hpp"

namespace condex {

// The scores that minimize the loss when every row gets the same ones, on top of its offset. For
// Huber's loss it is the median. Throws InputError if there are none, as for counts that are all 0.
std::vector<double> best_constant(const Dataset& data, const Executor& executor);

}  // namespace condex
