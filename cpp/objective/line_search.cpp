#include "objective/line_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "base/quantiles.hpp"

namespace condex {
namespace {

// Newton's method on the derivative, with bisection whenever a step would leave the bracket.
class Search {
 public:
  Search(const LossTraits& loss, double start)
      : width_(loss.width),
        slope_(loss.tail_slope),
        centre_(start),
        low_(start - width_),
        high_(start + width_) {}

  bool done() const { return done_; }
  double centre() const { return centre_; }

  // The gradient and the curvature, each in units that keep a row's at about one or less.
  void sum_derivatives(const LossFunction& loss, std::span<const WeightedValue> residuals,
                       std::uint64_t* sums) const {
    constexpr Index kTile = 256;
    std::array<double, kTile> targets;
    std::array<double, kTile> scores;
    std::array<double, kTile> gradients;
    std::array<double, kTile> curvatures;
    scores.fill(centre_);
    const double per_curvature = width_ / slope_;
    for (Index first = 0; first < std::ssize(residuals); first += kTile) {
      const Index rows = std::min(kTile, std::ssize(residuals) - first);
      for (Index i = 0; i < rows; ++i) targets[i] = residuals[first + i].value;
      loss.derivatives({targets.data(), scores.data(), rows, 1}, gradients.data(),
                       curvatures.data());
      std::int64_t gradient = 0;
      std::int64_t curvature = 0;
      for (Index i = 0; i < rows; ++i) {
        const double weight = integer_weight(residuals[first + i].weight);
        gradient += static_cast<std::int64_t>(gradients[i] / slope_ * weight);
        curvature += static_cast<std::int64_t>(curvatures[i] * per_curvature * weight);
      }
      sums[0] += gradient;
      sums[1] += curvature;
    }
  }

  void step(const std::uint64_t* sums) {
    constexpr double kTolerance = 1e-8;
    const auto gradient = static_cast<std::int64_t>(sums[0]);
    const double move = -width_ * static_cast<double>(gradient) / static_cast<double>(sums[1]);
    done_ = gradient == 0 || std::abs(move) <= kTolerance * width_;
    if (done_) return;
    (gradient > 0 ? high_ : low_) = centre_;
    const bool inside = centre_ + move > low_ && centre_ + move < high_;
    centre_ = inside ? centre_ + move : (low_ + high_) / 2;
  }

 private:
  double width_;
  double slope_;
  double centre_;
  double low_;
  double high_;
  bool done_ = false;
};

}  // namespace

std::vector<double> newton_line_search(const LossFunction& loss,
                                       const std::vector<std::vector<WeightedValue>>& groups,
                                       const Team& team, const Executor& executor) {
  constexpr int kMaxSteps = 40;
  const LossTraits traits = loss.traits();
  std::vector<double> centres = team_quantiles(groups, traits.quantile, team, executor);
  std::vector<Search> searches;
  searches.reserve(centres.size());
  for (const double start : centres) searches.emplace_back(traits, start);
  for (int step = 0; step < kMaxSteps && !std::ranges::all_of(searches, &Search::done); ++step) {
    std::vector<std::uint64_t> sums(2 * groups.size());
    executor.for_each(std::ssize(groups), [&](Index g, int) {
      if (!searches[g].done()) searches[g].sum_derivatives(loss, groups[g], &sums[2 * g]);
    });
    team.sum(sums);
    for (Index g = 0; g < std::ssize(groups); ++g) searches[g].step(&sums[2 * g]);
  }
  std::ranges::transform(searches, centres.begin(), &Search::centre);
  return centres;
}

}  // namespace condex
