#include "model/forest_bundles.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "simd/loops.hpp"

namespace condex {
namespace {

constexpr Index kSlots = simd::SplitBundle::kSlots;
constexpr Index kLevels = 256;

Index steps_of(const simd::SweepTrees& trees, Index tree) {
  return trees.step_starts[tree + 1] - trees.step_starts[tree];
}

std::uint64_t bit_of(Index slot) { return std::uint64_t{1} << (slot % kSlots); }

}  // namespace

bool ForestBundles::suits(const simd::SweepTrees& trees, Index count, Index lanes) {
  for (Index tree = 0; tree < count; ++tree) {
    if (steps_of(trees, tree) >= kSlots) return false;
  }
  return simd::loops().forest.descend != nullptr && lanes <= simd::SplitBundle::kMostLanes;
}

ForestBundles::ForestBundles(const simd::SweepTrees& trees, Index count) : trees_(count) {
  std::vector<Index> first_slots;
  Index end = 0;
  for (Index tree = 0; tree < count; ++tree) {
    const Index slots = std::max<Index>(1, steps_of(trees, tree));
    first_slots.push_back(end % kSlots + slots > kSlots ? round_up(end, kSlots) : end);
    end = first_slots.back() + slots;
  }
  bundles_.resize(ceil_div(end, kSlots));
  roots_.resize(size());
  for (Index tree = 0; tree < count; ++tree) add_tree(trees, tree, first_slots[tree]);
}

// Going through the steps backwards, it is known which step next tests the rows of each leaf.
void ForestBundles::add_tree(const simd::SweepTrees& trees, Index tree, Index first_slot) {
  constexpr std::uint8_t kNothingAbove = 127;
  simd::SplitBundle& bundle = bundles_[first_slot / kSlots];
  roots_[first_slot / kSlots] |= bit_of(first_slot);
  // For a tree of one leaf.
  bundle.left[first_slot % kSlots] = bundle.right[first_slot % kSlots] = kSlots;
  simd::SplitBundle::Bytes next;
  std::iota(next.begin(), next.end(), kSlots);
  std::array<unsigned, kSlots> depths{};
  for (Index i = steps_of(trees, tree) - 1; i >= 0; --i) {
    const simd::SweepStep& step = trees.steps[trees.step_starts[tree] + i];
    const Index slot = first_slot % kSlots + i;
    const auto from = static_cast<std::uint8_t>(step.from);
    bundle.lanes[slot] = step.lane;
    bundle.thresholds[slot] = step.set < 0 ? step.threshold : kNothingAbove;
    bundle.left[slot] = next[from];
    bundle.right[slot] = next[i + 1];
    next[from] = slot;
    depths[from] = 1 + std::max(depths[from], depths[i + 1]);
    if (step.set >= 0) add_set(trees.sets[step.set], step.lane, first_slot + i);
  }
  doublings_ = std::max(doublings_, std::countr_zero(std::bit_ceil(depths[0])));
}

void ForestBundles::add_set(const simd::ByteSet& set, Index lane, Index slot) {
  auto category = std::ranges::find(categories_, lane, &Category::lane);
  if (category == categories_.end()) {
    category = categories_.insert(category, {lane, std::vector<std::uint64_t>(size())});
  }
  category->slots[slot / kSlots] |= bit_of(slot);
  members_.resize(kLevels * size());
  for (unsigned level = 0; level < kLevels; ++level) {
    const bool member = (set.masks[simd::ByteSet::slot(level)] & simd::ByteSet::bit(level)) != 0;
    members_[level * size() + slot / kSlots] |= member ? bit_of(slot) : 0;
  }
}

double ForestBundles::nanoseconds() const {
  const double per_bundle = 2 + 0.2 * static_cast<double>(categories_.size());
  return 20 + per_bundle * static_cast<double>(size()) + static_cast<double>(trees_);
}

ForestBundles::Work ForestBundles::work(Scratch& scratch) const {
  return {{}, scratch.take<std::uint64_t>(size()), scratch.take<std::uint8_t>(trees_ + kSlots)};
}

const std::uint8_t* ForestBundles::find_leaves(const Work& work) const {
  const Index count = size();
  std::fill_n(work.sent_right, count, 0);
  for (const Category& category : categories_) {
    const std::uint64_t* members = &members_[work.lanes[category.lane] * count];
    for (Index b = 0; b < count; ++b) work.sent_right[b] |= members[b] & category.slots[b];
  }
  simd::loops().forest.descend({bundles_.data(), roots_.data(), count, doublings_},
                               work.lanes.data(), work.sent_right, work.leaves);
  return work.leaves;
}

}  // namespace condex
