#include "tree/line_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "loss/formulas.hpp"
#include "tree/split_search.hpp"

namespace condex::tree {
namespace {

// Weights average about one, so 2³⁰ rows of them fit in 63 bits.
constexpr double kWeightScale = 0x1p31;

struct Bucket {
  std::int64_t weight = 0;
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -std::numeric_limits<double>::infinity();

  void add(const WeightedValue& residual) {
    weight += static_cast<std::int64_t>(residual.weight);
    lowest = std::min(lowest, residual.value);
    highest = std::max(highest, residual.value);
  }
};

// Each pass makes a histogram of the interval that holds the quantile, and keeps one bucket of it.
double quantile(std::vector<WeightedValue> residuals, double level) {
  constexpr int kBuckets = 64;
  Bucket interval;
  for (const WeightedValue& residual : residuals) interval.add(residual);
  auto wanted = static_cast<std::int64_t>(std::ceil(level * static_cast<double>(interval.weight)));
  while (interval.lowest < interval.highest) {
    const double width = interval.highest - interval.lowest;
    std::array<Bucket, kBuckets + 1> buckets;
    for (const WeightedValue& residual : residuals) {
      buckets[static_cast<int>((residual.value - interval.lowest) / width * kBuckets)].add(
          residual);
    }
    for (const Bucket& bucket : buckets) {
      interval = bucket;
      if (bucket.weight >= wanted) break;
      wanted -= bucket.weight;
    }
    std::erase_if(residuals, [&](const WeightedValue& residual) {
      return (residual.value < interval.lowest) | (residual.value > interval.highest);
    });
  }
  return interval.lowest;
}

// The derivative is piecewise linear, and its root is within delta of the median. Newton's method
// finds it, with bisection whenever a step would leave the bracket.
double huber_centre(const std::vector<WeightedValue>& residuals, double delta) {
  constexpr int kMostSteps = 40;
  constexpr double kTolerance = 1e-8;
  double centre = quantile(residuals, 0.5);
  Bounds bracket{centre - delta, centre + delta};
  for (int step = 0; step < kMostSteps; ++step) {
    std::int64_t slope = 0;
    std::int64_t curvature = 0;
    for (const auto& [value, weight] : residuals) {
      const auto at = formulas::Huber{delta}.derivatives(value, centre, centre);
      slope += static_cast<std::int64_t>(at.gradient / delta * weight);
      curvature += static_cast<std::int64_t>(at.curvature * weight);
    }
    if (slope == 0) break;
    const double move = -delta * static_cast<double>(slope) / static_cast<double>(curvature);
    if (std::abs(move) <= kTolerance * delta) break;
    (slope > 0 ? bracket.high : bracket.low) = centre;
    const bool inside = centre + move > bracket.low && centre + move < bracket.high;
    centre = inside ? centre + move : (bracket.low + bracket.high) / 2;
  }
  return centre;
}

}  // namespace

double line_search(const Loss& loss, std::vector<WeightedValue> residuals) {
  if (residuals.empty()) return 0;
  for (WeightedValue& residual : residuals) {
    residual.weight = std::max(1.0, residual.weight * kWeightScale);
  }
  if (loss.kind() == LossKind::huber) return huber_centre(residuals, loss.width());
  return quantile(std::move(residuals), loss.quantile());
}

void enforce_monotone(std::span<const int> monotone, Tree& tree) {
  std::vector<TreeNode>& nodes = tree.nodes;
  const Index size = std::ssize(nodes);
  std::vector<double> means(size);
  for (Index i = size - 1; i >= 0; --i) {
    const TreeNode& node = nodes[i];
    const auto part = [&](Index child) { return means[child] * nodes[child].cover / node.cover; };
    means[i] = node.is_leaf() ? node.value : part(node.left) + part(node.left + 1);
  }
  std::vector<Bounds> bounds(size);
  for (Index i = 0; i < size; ++i) {
    TreeNode& node = nodes[i];
    const auto clamp = [&](double value) {
      return std::clamp(value, bounds[i].low, bounds[i].high);
    };
    if (node.is_leaf()) {
      node.value = clamp(node.value);
      continue;
    }
    Bounds& left = bounds[node.left] = bounds[i];
    Bounds& right = bounds[node.left + 1] = bounds[i];
    const int sign = node.feature < std::ssize(monotone) ? monotone[node.feature] : 0;
    if (sign == 0) continue;
    const double middle = clamp((means[node.left] + means[node.left + 1]) / 2);
    (sign > 0 ? left : right).high = middle;
    (sign > 0 ? right : left).low = middle;
  }
}

}  // namespace condex::tree
