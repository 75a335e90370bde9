#include "data/splits.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/random.hpp"

namespace condex {
namespace {

// Each class goes round the folds in a fresh random order, from where the last class left off.
std::vector<std::int32_t> deal(const Dataset& data, Index folds, std::uint64_t seed) {
  const bool by_class = data.loss.classifies();
  std::vector<std::vector<Index>> members(by_class ? std::max<Index>(2, data.loss.outputs()) : 0);
  for (Index i = 0; by_class && i < data.size(); ++i) {
    members[static_cast<Index>(data.targets[data.rows.position(i)])].push_back(i);
  }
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
  if (!by_class) std::ranges::generate(fold_of, draw);
  for (const std::vector<Index>& rows : members) {
    for (const Index row : rows) fold_of[row] = draw();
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
