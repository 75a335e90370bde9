#include "tree/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include "base/quantiles.hpp"
#include "objective/formulas.hpp"
#include "tree/split_search.hpp"

namespace condex::tree {
namespace {

// The derivative of Huber's loss is piecewise linear, and its root is within delta of the median.
// Newton's method finds it, with bisection whenever a step would leave the bracket.
struct HuberSearch {
  double delta;
  double centre;
  Bounds bracket{centre - delta, centre + delta};
  bool done = false;

  // The slope in units of delta, and the curvature.
  void add_derivatives(std::span<const WeightedValue> residuals, std::uint64_t* sums) const {
    std::int64_t slope = 0;
    std::int64_t curvature = 0;
    for (const auto& [value, weight] : residuals) {
      const auto at = formulas::Huber{delta}.derivatives(value, centre, centre);
      slope += static_cast<std::int64_t>(at.gradient / delta * integer_weight(weight));
      curvature += static_cast<std::int64_t>(at.curvature * integer_weight(weight));
    }
    sums[0] = slope;
    sums[1] = curvature;
  }

  void step(const std::uint64_t* sums) {
    constexpr double kTolerance = 1e-8;
    const auto slope = static_cast<std::int64_t>(sums[0]);
    const double move = -delta * static_cast<double>(slope) / static_cast<double>(sums[1]);
    done = slope == 0 || std::abs(move) <= kTolerance * delta;
    if (done) return;
    (slope > 0 ? bracket.high : bracket.low) = centre;
    const bool inside = centre + move > bracket.low && centre + move < bracket.high;
    centre = inside ? centre + move : (bracket.low + bracket.high) / 2;
  }
};

std::vector<double> huber_centres(const LeafResiduals& leaves, double delta, const Team& team,
                                  const Executor& executor) {
  constexpr int kMostSteps = 40;
  std::vector<double> centres = team_quantiles(leaves, 0.5, team, executor);
  std::vector<HuberSearch> searches;
  searches.reserve(centres.size());
  for (const double median : centres) searches.push_back({delta, median});
  for (int step = 0; step < kMostSteps && !std::ranges::all_of(searches, &HuberSearch::done);
       ++step) {
    std::vector<std::uint64_t> sums(2 * leaves.size());
    executor.for_each(std::ssize(leaves), [&](Index leaf, int) {
      if (!searches[leaf].done) searches[leaf].add_derivatives(leaves[leaf], &sums[2 * leaf]);
    });
    team.sum(sums);
    for (Index leaf = 0; leaf < std::ssize(leaves); ++leaf) searches[leaf].step(&sums[2 * leaf]);
  }
  std::ranges::transform(searches, centres.begin(), &HuberSearch::centre);
  return centres;
}

}  // namespace

std::vector<double> line_search(const Loss& loss, LeafResiduals leaves, const Team& team,
                                const Executor& executor) {
  if (loss.kind() == LossKind::huber) return huber_centres(leaves, loss.width(), team, executor);
  return team_quantiles(std::move(leaves), loss.quantile(), team, executor);
}

}  // namespace condex::tree
