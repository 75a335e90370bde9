#include "base/random.hpp"

#include <algorithm>
#include <unordered_set>

namespace condex {

std::vector<Index> Random::sample(Index population, Index count) {
  count = std::min(count, population);
  std::vector<Index> chosen;
  chosen.reserve(count);
  if (population <= 32 * count) {
    // Selection sampling: one draw for each member of the population.
    for (Index i = 0; std::ssize(chosen) < count; ++i) {
      const auto wanted = static_cast<double>(count - std::ssize(chosen));
      if (uniform() * static_cast<double>(population - i) < wanted) chosen.push_back(i);
    }
    return chosen;
  }
  std::unordered_set<Index> seen;
  while (std::ssize(chosen) < count) {
    const Index candidate = below(population);
    if (seen.insert(candidate).second) chosen.push_back(candidate);
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace condex
