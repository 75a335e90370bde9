// Exact weighted quantiles of values that a team holds between them.
//
// Sorting would not merge. So each pass makes a histogram of the interval that holds a quantile,
// and keeps one bucket of it. Weights are summed as integers, which is the same in any order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/executor.hpp"
#include "base/statistics.hpp"
#include "base/team.hpp"

namespace condex {

// Weights average about one, so 2³² rows of these fit in 63 bits.
inline double integer_weight(double weight) { return std::max(1.0, weight * 0x1p31); }

// For each group of finite values, the smallest at or below which lies a share `level` of the
// weight; or zero if the team has none. All groups share each exchange with the team.
std::vector<double> team_quantiles(std::vector<std::vector<WeightedValue>> groups, double level,
                                   const Team& team, const Executor& executor);

}  // namespace condex
