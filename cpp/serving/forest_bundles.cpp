#include "serving/forest_bundles.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "simd/loops.hpp"

namespace condex {
namespace {

using simd::kMissingByte;
using TreeList = std::span<const Tree* const>;

constexpr Index kSlots = simd::SplitBundle::kSlots;

std::uint64_t bit_of(Index slot) { return std::uint64_t{1} << (slot % kSlots); }

// Makes signed bytes compare as the unsigned ones would.
std::uint8_t signed_byte(unsigned byte) { return byte ^ 128U; }

simd::Ladder ladder_of(const Cuts& cuts) {
  constexpr Index kRun = simd::Ladder::kRun;
  simd::Ladder ladder;
  ladder.points.fill(INFINITY);
  std::ranges::copy(cuts.points(), ladder.points.begin());
  for (Index run = 0; run < kRun; ++run) ladder.run_ends[run] = ladder.points[(run + 1) * kRun - 1];
  return ladder;
}

// A bundle holds whole trees, whose paths are followed by permuting it. Each rank has two lanes,
// with a missing value highest in the first and lowest in the second.
class WholeTrees final : public ForestBundles {
 public:
  // Each tree's first slot, and then the end of the last.
  static std::vector<Index> place(TreeList trees) {
    std::vector<Index> first_slots;
    Index end = 0;
    for (const Tree* tree : trees) {
      const Index slots = std::max<Index>(1, tree->leaves() - 1);
      first_slots.push_back(end % kSlots + slots > kSlots ? round_up(end, kSlots) : end);
      end = first_slots.back() + slots;
    }
    first_slots.push_back(end);
    return first_slots;
  }

  WholeTrees(const ForestRulers& rulers, const std::vector<Index>& first_slots)
      : ForestBundles(rulers, ceil_div(first_slots.back(), kSlots), 2),
        bundles_(size()),
        roots_(size()) {
    for (Index t = 0; const Tree* tree : rulers.inputs().trees()) add_tree(*tree, first_slots[t++]);
  }

 private:
  // Going through the steps backwards, it is known which step next tests the rows of each leaf.
  void add_tree(const Tree& tree, Index first_slot) {
    simd::SplitBundle& bundle = bundles_[first_slot / kSlots];
    roots_[first_slot / kSlots] |= bit_of(first_slot);
    // For a tree of one leaf.
    bundle.left[first_slot % kSlots] = bundle.right[first_slot % kSlots] = kSlots;
    simd::SplitBundle::Bytes next;
    std::iota(next.begin(), next.end(), kSlots);
    std::array<unsigned, kSlots> depths{};
    const std::vector<Step> steps = add_steps(tree, first_slot, 1);
    for (Index i = std::ssize(steps) - 1; i >= 0; --i) {
      const Step& step = steps[i];
      const Index slot = first_slot % kSlots + i;
      const unsigned second = step.missing_left ? 1 : 0;
      bundle.lanes[slot] = 2U * step.place + second;
      bundle.thresholds[slot] = signed_byte(step.rank + second);
      bundle.left[slot] = next[step.from];
      bundle.right[slot] = next[i + 1];
      next[step.from] = slot;
      depths[step.from] = 1 + std::max(depths[step.from], depths[i + 1]);
    }
    doublings_ = std::max(doublings_, std::countr_zero(std::bit_ceil(depths[0])));
  }

  void find_leaves(const std::uint8_t* ranks, const std::uint64_t* sent_right, bool /*has_sets*/,
                   std::uint8_t* leaves) const override {
    alignas(64) std::array<std::uint8_t, 2 * kMaxRulers> lanes;
    for (Index r = 0; r < kMaxRulers; ++r) {
      lanes[2 * r] = signed_byte(ranks[r]);
      lanes[2 * r + 1] = signed_byte(ranks[r] + 1U);
    }
    simd::loops().forest.descend({bundles_.data(), roots_.data(), size(), doublings_}, lanes.data(),
                                 sent_right, leaves);
  }

  std::vector<simd::SplitBundle> bundles_;
  std::vector<std::uint64_t> roots_;
  int doublings_ = 0;
};

// A bundle holds one step of each of kSlots trees, which needs no permutation of the bundle.
class TreesAbreast final : public ForestBundles {
 public:
  // Each group's first bundle, and then the end of the last.
  static std::vector<Index> place(TreeList trees) {
    std::vector<Index> starts(ceil_div(std::ssize(trees), kSlots) + 1);
    for (Index t = 0; const Tree* tree : trees) {
      Index& longest = starts[t++ / kSlots + 1];
      longest = std::max(longest, tree->leaves() - 1);
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return starts;
  }

  TreesAbreast(const ForestRulers& rulers, std::vector<Index> starts)
      : ForestBundles(rulers, starts.back(), 1.5 + 0.04 * static_cast<double>(rulers.size())),
        bundles_(size()),
        missing_left_(size()),
        starts_(std::move(starts)) {
    for (simd::StepBundle& bundle : bundles_) bundle.thresholds.fill(signed_byte(kMissingByte));
    for (Index t = 0; const Tree* tree : rulers.inputs().trees()) {
      const Index slot = t % kSlots;
      Index b = starts_[t++ / kSlots];
      for (const Step& step : add_steps(*tree, b * kSlots + slot, kSlots)) {
        bundles_[b].places[slot] = step.place;
        bundles_[b].thresholds[slot] = signed_byte(step.rank);
        bundles_[b].from[slot] = step.from;
        missing_left_[b++][slot] = step.missing_left ? 0xff : 0;
        places_ = std::max<Index>(places_, step.place + 1);
      }
    }
  }

 private:
  void find_leaves(const std::uint8_t* ranks, const std::uint64_t* sent_right, bool has_sets,
                   std::uint8_t* leaves) const override {
    simd::loops().forest.advance(
        {bundles_.data(), missing_left_.data(), starts_.data(), std::ssize(starts_) - 1, places_},
        ranks, sent_right, has_sets, leaves);
  }

  std::vector<simd::StepBundle> bundles_;
  std::vector<simd::StepBundle::Bytes> missing_left_;
  std::vector<Index> starts_;
  Index places_ = 1;
};

}  // namespace

std::unique_ptr<const ForestBundles> ForestBundles::of(const ForestRulers& rulers) {
  const simd::ForestLoops& loops = simd::loops().forest;
  const TreeList trees = rulers.inputs().trees();
  const auto have_at_most = [&](Index leaves) {
    return std::ranges::all_of(trees, [&](const Tree* tree) { return tree->leaves() <= leaves; });
  };
  if (rulers.size() > kMaxRulers) return nullptr;
  if (loops.descend != nullptr && have_at_most(kSlots)) {
    return std::make_unique<WholeTrees>(rulers, WholeTrees::place(trees));
  }
  if (loops.advance != nullptr && have_at_most(simd::kMaxLeaves)) {
    return std::make_unique<TreesAbreast>(rulers, TreesAbreast::place(trees));
  }
  return nullptr;
}

ForestBundles::ForestBundles(const ForestRulers& rulers, Index bundles,
                             double nanoseconds_per_bundle)
    : rulers_(&rulers),
      size_(bundles),
      nanoseconds_per_bundle_(nanoseconds_per_bundle),
      place_of_ruler_(rulers.size()),
      members_(bundles) {
  for (Index r = 0; r < rulers.size(); ++r) {
    if (rulers.has_levels(r)) continue;
    place_of_ruler_[r] = ladders_.size();
    ladder_inputs_.push_back(rulers[r].input);
    ladders_.push_back(ladder_of(rulers[r].cuts));
  }
}

std::vector<ForestBundles::Step> ForestBundles::add_steps(const Tree& tree, Index first,
                                                          Index stride) {
  const SplitOrder order(tree);
  std::vector<Step> steps;
  steps.reserve(tree.leaves());
  for (const std::int32_t i : order.splits) {
    const TreeNode& node = tree.nodes[i];
    const auto [ruler, rank] = rulers_->mark_of(node);
    const auto from = static_cast<std::uint8_t>(order.numbers[i]);
    if (node.level_set == TreeNode::kNone) {
      steps.push_back({place_of_ruler_[ruler], rank, node.missing_left, from});
    } else {
      add_set((*rulers_)[ruler].input, tree.right_slots(node), first + std::ssize(steps) * stride);
      steps.push_back({0, kMissingByte, false, from});
    }
  }
  return steps;
}

void ForestBundles::add_set(Index input, const LevelSet& right, Index slot) {
  auto category = std::ranges::find(categories_, input, &Category::input);
  if (category == categories_.end()) category = categories_.insert(category, {input, {}});
  std::vector<Tests>& all = category->tests;
  auto tests = std::ranges::lower_bound(all, slot / kSlots, {}, &Tests::bundle);
  if (tests == all.end() || tests->bundle != slot / kSlots) {
    tests = all.insert(tests, {slot / kSlots, 0});
  }
  tests->slots |= bit_of(slot);
  members_.resize(right.size() * size());
  for (std::size_t level = 0; level < right.size(); ++level) {
    members_[level * size() + slot / kSlots] |= right[level] ? bit_of(slot) : 0;
  }
}

double ForestBundles::nanoseconds_per_row() const {
  double total = 20 + nanoseconds_per_bundle_ * static_cast<double>(size());
  for (const Category& category : categories_) {
    total += 0.5 * static_cast<double>(category.tests.size());
  }
  return total + static_cast<double>(rulers_->inputs().trees().size() + 4 * ladders_.size());
}

ForestBundles::Work ForestBundles::work(Scratch& scratch) const {
  const ForestLeaves& leaves = rulers_->inputs().leaves();
  return {scratch.take<std::uint64_t>(size()),
          scratch.take<std::uint8_t>(std::ssize(leaves.trees()) + kSlots),
          scratch.take<double>(leaves.max_stride())};
}

void ForestBundles::add(const double* values, const Work& work, double* scores) const {
  alignas(64) std::array<std::uint8_t, kMaxRulers> ranks{};
  simd::loops().forest.climb(ladders_.data(), ladder_inputs_.data(), std::ssize(ladders_), values,
                             ranks.data());
  const Index count = size();
  const bool has_sets = !categories_.empty();
  if (has_sets) std::fill_n(work.sent_right, count, 0);
  for (const Category& category : categories_) {
    const Index level = level_slot(values[category.input], kMissingByte);
    const std::uint64_t* members = &members_[level * count];
    for (const auto [b, slots] : category.tests) work.sent_right[b] |= members[b] & slots;
  }
  find_leaves(ranks.data(), has_sets ? work.sent_right : members_.data(), has_sets, work.leaves);
  rulers_->inputs().leaves().add(work.leaves, work.sums, scores);
}

void ForestBundles::add_row(const double* row, double* scores, Scratch& scratch) const {
  std::array<double, kMaxRulers> values;
  rulers_->inputs().read(row, values.data());
  add(values.data(), work(scratch), scores);
}

void ForestBundles::add_block(const Rows& rows, Range block, double* scores) const {
  Scratch scratch;
  const Work shared = work(scratch);
  rulers_->inputs().for_rows(rows, block, [&](Index i, const double* values) {
    add(values, shared, scores + i * rulers_->inputs().outputs());
  });
}

}  // namespace condex
