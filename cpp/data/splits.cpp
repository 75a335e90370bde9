#include "data/splits.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/random.hpp"

namespace condex {
namespace {

// The rows are lined up stratum by stratum, and each hand of `folds` of them goes round the folds
// from a random start. A row's fold then follows from its place in the line alone.
class Dealer {
 public:
  Dealer(const Dataset& data, Index folds, std::uint64_t seed)
      : data_(data),
        placement_(data.rows.placement()),
        folds_(folds),
        seed_(random_bits(seed, 0)),
        by_class_(data.loss.classifies()),
        by_sign_(data.loss.link() == Link::log),
        strata_(by_class_ ? std::max<Index>(2, data.loss.outputs()) : (by_sign_ ? 2 : 1)) {
    std::vector<Index> counts(placement_.runs().size() * strata_);
    for_rows([&](Index, Index slot) { ++counts[slot]; });
    first_places_ = placement_.sums_before(counts, strata_);
    std::vector<Index> starts(strata_);
    std::exclusive_scan(first_places_.end() - strata_, first_places_.end(), starts.begin(),
                        Index{0});
    for (Index i = 0; i < std::ssize(first_places_); ++i) first_places_[i] += starts[i % strata_];
  }

  Split split(Index fold) const {
    std::vector<Index> train;
    std::vector<Index> held_out;
    train.reserve(data_.size());
    std::vector<Index> places = first_places_;
    for_rows([&](Index row, Index slot) {
      (fold_of(places[slot]++) == fold ? held_out : train).push_back(row);
    });
    return {data_.select(std::move(train)), data_.select(std::move(held_out))};
  }

 private:
  // A row's class; or under a log link, whether its first target is zero.
  Index stratum(Index row) const {
    if (strata_ == 1) return 0;
    const double y = data_.targets[data_.rows.position(row) * data_.loss.targets_per_row()];
    return by_class_ ? static_cast<Index>(y) : Index{y == 0};
  }

  // Calls `visit(row, slot)`, where there is a slot for each run and stratum.
  template <class Visitor>
  void for_rows(const Visitor& visit) const {
    Index first_slot = 0;
    for (const Placement::Run& run : placement_.runs()) {
      for (Index i = run.rows.begin; i < run.rows.end; ++i) visit(i, first_slot + stratum(i));
      first_slot += strata_;
    }
  }

  Index fold_of(Index place) const {
    const Index hand = place / folds_;
    // Counts that are all zero cannot be fitted, so the first split never holds out a lone
    // positive.
    const Index barred = by_sign_ && hand == 0 ? 1 : 0;
    const auto start = static_cast<Index>(random_bits(seed_, hand) % (folds_ - barred)) + barred;
    return (start + place) % folds_;
  }

  const Dataset& data_;
  Placement placement_;
  Index folds_;
  std::uint64_t seed_;
  bool by_class_;
  bool by_sign_;
  Index strata_;
  // For each slot, the place in the line of its first row.
  std::vector<Index> first_places_;
};

}  // namespace

std::vector<Split> random_splits(const Dataset& data, Index folds, Index count,
                                 std::uint64_t seed) {
  if (folds < 2 || folds > data.total()) {
    fail("cannot hold rows out: ", data.total(), " sample(s) do not make ", folds, " folds");
  }
  const Dealer dealer(data, folds, seed);
  std::vector<Split> splits;
  splits.reserve(std::min(count, folds));
  for (Index fold = 0; fold < std::min(count, folds); ++fold) splits.push_back(dealer.split(fold));
  return splits;
}

}  // namespace condex
