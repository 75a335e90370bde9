#include "serving/forest_bundles.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "simd/loops.hpp"

namespace condex {
namespace {

constexpr Index kSlots = simd::SplitBundle::kSlots;
constexpr Index kLevels = 256;
constexpr std::uint8_t kNothingAbove = 127;

Index steps_of(const simd::SweepTrees& trees, Index tree) {
  return trees.step_starts[tree + 1] - trees.step_starts[tree];
}

std::uint64_t bit_of(Index slot) { return std::uint64_t{1} << (slot % kSlots); }

// A bundle holds whole trees, whose paths are followed by permuting it.
class WholeTrees final : public ForestBundles {
 public:
  // Each tree's first slot, and then the end of the last.
  static std::vector<Index> place(const simd::SweepTrees& trees, Index count) {
    std::vector<Index> first_slots;
    Index end = 0;
    for (Index tree = 0; tree < count; ++tree) {
      const Index slots = std::max<Index>(1, steps_of(trees, tree));
      first_slots.push_back(end % kSlots + slots > kSlots ? round_up(end, kSlots) : end);
      end = first_slots.back() + slots;
    }
    first_slots.push_back(end);
    return first_slots;
  }

  WholeTrees(const simd::SweepTrees& trees, Index count, const std::vector<Index>& first_slots)
      : ForestBundles(count, ceil_div(first_slots.back(), kSlots), 2),
        bundles_(size()),
        roots_(size()) {
    for (Index tree = 0; tree < count; ++tree) add_tree(trees, tree, first_slots[tree]);
  }

 private:
  // Going through the steps backwards, it is known which step next tests the rows of each leaf.
  void add_tree(const simd::SweepTrees& trees, Index tree, Index first_slot) {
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
      bundle.thresholds[slot] = add_test(trees, step, first_slot + i);
      bundle.left[slot] = next[from];
      bundle.right[slot] = next[i + 1];
      next[from] = slot;
      depths[from] = 1 + std::max(depths[from], depths[i + 1]);
    }
    doublings_ = std::max(doublings_, std::countr_zero(std::bit_ceil(depths[0])));
  }

  void apply(const Work& work) const override {
    simd::loops().forest.descend({bundles_.data(), roots_.data(), size(), doublings_},
                                 work.lanes.data(), work.sent_right, work.leaves);
  }

  std::vector<simd::SplitBundle> bundles_;
  std::vector<std::uint64_t> roots_;
  int doublings_ = 0;
};

// A bundle holds one step of each of kSlots trees, which needs no permutation of the bundle.
class TreesAbreast final : public ForestBundles {
 public:
  // Each group's first bundle, and then the end of the last.
  static std::vector<Index> place(const simd::SweepTrees& trees, Index count) {
    std::vector<Index> starts(ceil_div(count, kSlots) + 1);
    for (Index tree = 0; tree < count; ++tree) {
      Index& longest = starts[tree / kSlots + 1];
      longest = std::max(longest, steps_of(trees, tree));
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return starts;
  }

  TreesAbreast(const simd::SweepTrees& trees, Index count, Index lanes, std::vector<Index> starts)
      : ForestBundles(count, starts.back(), 2 + 0.02 * static_cast<double>(lanes)),
        bundles_(size()),
        missing_left_(size()),
        starts_(std::move(starts)),
        pairs_(lanes / 2) {
    for (simd::StepBundle& bundle : bundles_) bundle.thresholds.fill(kNothingAbove);
    for (Index tree = 0; tree < count; ++tree) {
      const Index slot = tree % kSlots;
      for (Index i = 0; i < steps_of(trees, tree); ++i) {
        const simd::SweepStep& step = trees.steps[trees.step_starts[tree] + i];
        const Index b = starts_[tree / kSlots] + i;
        bundles_[b].pairs[slot] = step.lane / 2;
        // The second lane of a pair, and a threshold for it, are those of the first plus one.
        missing_left_[b][slot] = -(step.lane % 2);
        bundles_[b].thresholds[slot] = add_test(trees, step, b * kSlots + slot) - step.lane % 2;
        bundles_[b].from[slot] = step.from;
      }
    }
  }

 private:
  void apply(const Work& work) const override {
    simd::loops().forest.advance(
        {bundles_.data(), missing_left_.data(), starts_.data(), std::ssize(starts_) - 1, pairs_},
        work.lanes.data(), work.sent_right, work.leaves);
  }

  std::vector<simd::StepBundle> bundles_;
  std::vector<simd::StepBundle::Bytes> missing_left_;
  std::vector<Index> starts_;
  Index pairs_;
};

}  // namespace

std::unique_ptr<const ForestBundles> ForestBundles::of(const simd::SweepTrees& trees, Index count,
                                                       Index lanes) {
  if (lanes > simd::SplitBundle::kMaxLanes) return nullptr;
  for (Index tree = 0; tree < count; ++tree) {
    if (steps_of(trees, tree) >= kSlots) return nullptr;
  }
  const simd::ForestLoops& loops = simd::loops().forest;
  if (loops.descend != nullptr) {
    return std::make_unique<WholeTrees>(trees, count, WholeTrees::place(trees, count));
  }
  if (loops.advance == nullptr) return nullptr;
  return std::make_unique<TreesAbreast>(trees, count, lanes, TreesAbreast::place(trees, count));
}

std::uint8_t ForestBundles::add_test(const simd::SweepTrees& trees, const simd::SweepStep& step,
                                     Index slot) {
  if (step.set < 0) return step.threshold;
  auto category = std::ranges::find(categories_, Index{step.lane}, &Category::lane);
  if (category == categories_.end()) category = categories_.insert(category, {step.lane, {}});
  std::vector<Tests>& all = category->tests;
  auto tests = std::ranges::lower_bound(all, slot / kSlots, {}, &Tests::bundle);
  if (tests == all.end() || tests->bundle != slot / kSlots) {
    tests = all.insert(tests, {slot / kSlots, 0});
  }
  tests->slots |= bit_of(slot);
  members_.resize(kLevels * size());
  const simd::ByteSet& set = trees.sets[step.set];
  for (unsigned level = 0; level < kLevels; ++level) {
    const bool member = (set.masks[simd::ByteSet::slot(level)] & simd::ByteSet::bit(level)) != 0;
    members_[level * size() + slot / kSlots] |= member ? bit_of(slot) : 0;
  }
  return kNothingAbove;
}

double ForestBundles::nanoseconds() const {
  double total = 20 + nanoseconds_per_bundle_ * static_cast<double>(size());
  for (const Category& category : categories_)
    total += 0.5 * static_cast<double>(category.tests.size());
  return total + static_cast<double>(trees_);
}

ForestBundles::Work ForestBundles::work(Scratch& scratch) const {
  return {{}, scratch.take<std::uint64_t>(size()), scratch.take<std::uint8_t>(trees_ + kSlots)};
}

const std::uint8_t* ForestBundles::find_leaves(const Work& work) const {
  const Index count = size();
  std::fill_n(work.sent_right, count, 0);
  for (const Category& category : categories_) {
    const std::uint64_t* members = &members_[work.lanes[category.lane] * count];
    for (const auto [b, slots] : category.tests) work.sent_right[b] |= members[b] & slots;
  }
  apply(work);
  return work.leaves;
}

}  // namespace condex
