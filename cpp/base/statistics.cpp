#include "base/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace condex {
namespace {

double total_weight(std::span<const WeightedValue> values) {
  double total = 0;
  for (const WeightedValue& entry : values) total += entry.weight;
  return total;
}

}  // namespace

double weighted_quantile(std::vector<WeightedValue> values, double level) {
  std::span<WeightedValue> candidates(values);
  double wanted = level * total_weight(candidates);
  while (candidates.size() > 1) {
    const std::size_t half = candidates.size() / 2;
    std::ranges::nth_element(candidates, candidates.begin() + half, {}, &WeightedValue::value);
    const double lower = total_weight(candidates.first(half));
    if (lower >= wanted) {
      candidates = candidates.first(half);
    } else {
      wanted -= lower;
      candidates = candidates.subspan(half);
    }
  }
  return candidates.front().value;
}

double robust_scale(std::vector<WeightedValue> residuals) {
  std::erase_if(residuals, [](const WeightedValue& entry) { return entry.value == 0; });
  if (residuals.empty()) return 0;
  for (WeightedValue& entry : residuals) entry.value = std::abs(entry.value);
  return weighted_quantile(std::move(residuals), 0.5) / kNormalMedianDeviation;
}

}  // namespace condex
