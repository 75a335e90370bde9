#include "base/quantiles.hpp"

#include <cmath>
#include <numeric>

#include "base/errors.hpp"

namespace condex {
namespace {

constexpr Index kBuckets = 65;

struct Search {
  // Before the first pass, the interval is unknown and all values go in one bucket.
  double lowest = -kInfinity;
  double highest = kInfinity;
  // The weight that must lie in the interval at or below the quantile.
  std::uint64_t wanted = 0;

  bool started() const { return highest < kInfinity; }
  bool open() const { return lowest < highest; }
};

// One group's histogram. Each bucket has a weight, and two extremes: minus its lowest value, and
// its highest.
struct Buckets {
  std::uint64_t* weights;
  double* extremes;

  void fill(std::vector<WeightedValue>& values, const Search& search) const {
    std::erase_if(values, [&](const WeightedValue& entry) {
      return (entry.value < search.lowest) | (entry.value > search.highest);
    });
    const bool started = search.started();
    const double width = search.highest - search.lowest;
    for (const auto& [value, weight] : values) {
      const auto bucket =
          started ? static_cast<Index>((value - search.lowest) / width * (kBuckets - 1)) : 0;
      weights[bucket] += static_cast<std::int64_t>(integer_weight(weight));
      extremes[2 * bucket] = std::max(extremes[2 * bucket], -value);
      extremes[2 * bucket + 1] = std::max(extremes[2 * bucket + 1], value);
    }
  }

  void narrow(Search& search, double level) const {
    if (!search.started()) {
      const double share = std::ceil(level * static_cast<double>(weights[0]));
      search.wanted = std::min(static_cast<std::uint64_t>(share), weights[0]);
    }
    Index bucket = 0;
    while (weights[bucket] < search.wanted) search.wanted -= weights[bucket++];
    const bool empty = weights[bucket] == 0;
    search.lowest = empty ? 0 : -extremes[2 * bucket];
    search.highest = empty ? 0 : extremes[2 * bucket + 1];
    if (!std::isfinite(search.highest - search.lowest)) fail("residuals overflow; rescale y");
  }
};

}  // namespace

std::vector<double> team_quantiles(std::vector<std::vector<WeightedValue>> groups, double level,
                                   const Team& team, const Executor& executor) {
  std::vector<Search> searches(groups.size());
  std::vector<Index> open(groups.size());
  std::iota(open.begin(), open.end(), 0);
  while (!open.empty()) {
    std::vector<std::uint64_t> weights(open.size() * kBuckets);
    std::vector<double> extremes(2 * weights.size(), -kInfinity);
    const auto buckets = [&](Index i) {
      return Buckets{&weights[i * kBuckets], &extremes[2 * i * kBuckets]};
    };
    double work = 0;
    for (const Index g : open) work += 2 * static_cast<double>(groups[g].size());
    executor.all_or_one(work).for_each(std::ssize(open), [&](Index i, int) {
      buckets(i).fill(groups[open[i]], searches[open[i]]);
    });
    team.sum(weights);
    team.maximize(extremes);
    for (Index i = 0; i < std::ssize(open); ++i) buckets(i).narrow(searches[open[i]], level);
    std::erase_if(open, [&](Index g) { return !searches[g].open(); });
  }
  std::vector<double> quantiles(groups.size());
  std::ranges::transform(searches, quantiles.begin(), &Search::lowest);
  return quantiles;
}

}  // namespace condex
