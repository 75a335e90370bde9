// Weighted order statistics.
#pragma once

#include <vector>

namespace condex {

// The median of |x| for a standard normal x.
inline constexpr double kNormalMedianDeviation = 0.6744897501960817;

struct WeightedValue {
  double value;
  double weight;
};

// The smallest value at or below which lies a share `level` of the weight. `values` is not empty.
double weighted_quantile(std::vector<WeightedValue> values, double level);

// A spread of `residuals` about zero that ignores outliers and equals the standard deviation for
// normal ones. Exact zeros are left out, so that it is zero only if all of them are.
double robust_scale(std::vector<WeightedValue> residuals);

}  // namespace condex
