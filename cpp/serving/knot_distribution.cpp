#include "serving/knot_distribution.hpp"

#include <algorithm>
#include <cmath>

namespace condex {

KnotDistribution::KnotDistribution(const KnotLaw& law, double mean, double scale,
                                   std::span<double> levels)
    : law_(&law), mean_(mean), scale_(scale), levels_(levels) {
  // Sorting is the monotone rearrangement, which can only bring the curve nearer to any true CDF. A
  // trace of the uniform then makes it strictly increasing, with some mass in each tail.
  constexpr double kTrace = 0.02;
  for (double& level : levels) level = level > 0 ? std::min(level, 1.0) : 0;
  std::ranges::sort(levels);
  const double step = 1 / static_cast<double>(levels.size() + 1);
  for (std::size_t k = 0; k < levels.size(); ++k) {
    levels[k] = (1 - kTrace) * levels[k] + kTrace * step * static_cast<double>(k + 1);
  }
}

double KnotDistribution::cdf(double y) const {
  if (y < law_->lowest) return 0;
  if (y >= law_->highest) return 1;
  const std::vector<double>& knots = law_->knots;
  const double z = (y - mean_) / scale_;
  if (!(z > knots.front()))
    return levels_.front() * std::exp((z - knots.front()) / law_->lower_tail);
  if (z >= knots.back()) {
    return 1 - (1 - levels_.back()) * std::exp((knots.back() - z) / law_->upper_tail);
  }
  const Index k = std::ranges::upper_bound(knots, z) - knots.begin();
  return std::lerp(levels_[k - 1], levels_[k], (z - knots[k - 1]) / (knots[k] - knots[k - 1]));
}

double KnotDistribution::log_density(double /*y*/) {
  fail("a distribution from condex 0.1 has no density; fit it again");
}

double KnotDistribution::quantile(Level level) const {
  const std::vector<double>& knots = law_->knots;
  const double p = level.p;
  double z = 0;
  if (!(p > levels_.front())) {
    z = knots.front() + law_->lower_tail * std::log(p / levels_.front());
  } else if (p >= levels_.back()) {
    z = knots.back() - law_->upper_tail * std::log((1 - p) / (1 - levels_.back()));
  } else {
    const Index k = std::ranges::upper_bound(levels_, p) - levels_.begin();
    z = std::lerp(knots[k - 1], knots[k], (p - levels_[k - 1]) / (levels_[k] - levels_[k - 1]));
  }
  return std::clamp(mean_ + scale_ * z, law_->lowest, law_->highest);
}

// Cells of equal width in normal scores, which reach into the tails with few nodes.
void KnotDistribution::quadrature(double* values, double* weights) const {
  constexpr double kReach = 5;
  const auto edge = [](Index i) {
    return normal_cdf(kReach * (2 * static_cast<double>(i) / kNodes - 1));
  };
  const double total = edge(kNodes) - edge(0);
  for (Index i = 0; i < kNodes; ++i) {
    values[i] = quantile(Level((edge(i) + edge(i + 1)) / 2));
    weights[i] = (edge(i + 1) - edge(i)) / total;
  }
}

}  // namespace condex
