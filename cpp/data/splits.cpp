#include "data/splits.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/random.hpp"

namespace condex {
namespace {

// The rows of each class; or under a log link, those whose first target is positive and the rest.
std::vector<std::vector<Index>> strata(const Dataset& data) {
  const bool by_class = data.loss.classifies();
  if (!by_class && data.loss.link() != Link::log) return {};
  std::vector<std::vector<Index>> members(by_class ? std::max<Index>(2, data.loss.outputs()) : 2);
  for (Index i = 0; i < data.size(); ++i) {
    const double y = data.targets[data.rows.position(i) * data.loss.targets_per_row()];
    members[by_class ? static_cast<Index>(y) : Index{y == 0}].push_back(i);
  }
  return members;
}

// Each stratum goes round the folds in a fresh random order, from where the last one left off.
std::vector<std::int32_t> deal(const Dataset& data, Index folds, std::uint64_t seed) {
  const std::vector<std::vector<Index>> members = strata(data);
  Random random(seed);
  std::vector<std::int32_t> deck(folds);
  std::iota(deck.begin(), deck.end(), 0);
  Index dealt = 0;
  const auto draw = [&] {
    const Index top = dealt++ % folds;
    std::swap(deck[top], deck[top + random.below(folds - top)]);
    return deck[top];
  };
  std::vector<std::int32_t> fold_of(data.size());
  if (members.empty()) std::ranges::generate(fold_of, draw);
  for (const std::vector<Index>& rows : members) {
    for (const Index row : rows) fold_of[row] = draw();
  }
  // Counts that are all zero cannot be fitted, so the first split never holds out a lone positive.
  if (data.loss.link() == Link::log && !members[0].empty() && fold_of[members[0][0]] == 0) {
    for (std::int32_t& fold : fold_of) fold = static_cast<std::int32_t>((fold + 1) % folds);
  }
  return fold_of;
}

}  // namespace

std::vector<Split> random_splits(const Dataset& data, Index folds, Index count,
                                 std::uint64_t seed) {
  if (folds < 2 || folds > data.size()) {
    fail("cannot hold rows out: ", data.size(), " sample(s) do not make ", folds, " folds");
  }
  const std::vector<std::int32_t> fold_of = deal(data, folds, seed);
  std::vector<Split> splits;
  for (Index fold = 0; fold < std::min(count, folds); ++fold) {
    std::vector<Index> train;
    std::vector<Index> held_out;
    train.reserve(data.size() - data.size() / folds);
    for (Index i = 0; i < data.size(); ++i) (fold_of[i] == fold ? held_out : train).push_back(i);
    splits.push_back({data.select(std::move(train)), data.select(std::move(held_out))});
  }
  return splits;
}

}  // namespace condex
