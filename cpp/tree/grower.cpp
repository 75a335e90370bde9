#include "tree/grower.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/random.hpp"

namespace condex::tree {
namespace {

// Beyond this, leaves give up their histograms, and both of their children are filled from rows.
constexpr std::size_t kMaxHistogramBytes = std::size_t{512} << 20U;

Division division_of(Index part, Index left, const Candidate& split, const Feature& feature) {
  Division division{part, left, split.feature, {}};
  if (feature.has_levels) {
    for (unsigned bin = 0; bin < feature.missing_bin; ++bin) {
      division.goes_right[bin] = split.levels[bin] ? 0 : 1;
    }
  } else {
    std::fill(division.goes_right.begin() + split.bin + 1, division.goes_right.end(), 1);
  }
  division.goes_right[feature.missing_bin] = split.missing_left ? 0 : 1;
  return division;
}

}  // namespace

Grower::Grower(const Schema& schema, const Features& features, const Options& options, Shard& shard,
               const Executor& executor)
    : features_(features),
      options_(options),
      shard_(shard),
      executor_(executor),
      interactions_(options.interactions, schema),
      all_features_(features.size()) {
  std::iota(all_features_.begin(), all_features_.end(), 0);
  root_features_ = allowed(all_features_, interactions_.root());
}

FeatureList Grower::allowed(FeatureList listed, const Interactions::Branch& branch) const {
  if (interactions_.constrains()) {
    std::erase_if(listed,
                  [&](Index f) { return !interactions_.allows(branch, features_[f].column); });
  }
  return listed;
}

// In a tree of this many `leaves`.
bool Grower::may_split(Sums sums, Index depth, Index leaves) const {
  return leaves < options_.max_leaves && depth < options_.max_depth &&
         sums.count / 2 >= rules_.min_count && sums.curvature / 2 >= rules_.min_curvature;
}

bool Grower::may_split(const Leaf& leaf) const {
  return may_split(leaf.sums, leaf.depth, std::ssize(leaves_));
}

Histogram* Grower::acquire(Histogram& histogram) {
  if (unused_.empty()) {
    histogram.resize((features_.cells() + simd::kReadAhead) * shard_.words());
  } else {
    histogram = std::move(unused_.back());
    unused_.pop_back();
  }
  ++histograms_in_use_;
  return &histogram;
}

void Grower::release(Histogram& histogram) {
  if (histogram.empty()) return;
  unused_.push_back(std::exchange(histogram, {}));
  --histograms_in_use_;
}

// Each feature is drawn on its own, so that any thread can tell whether it was.
bool Grower::is_drawn(const Leaf& leaf, Index feature) const {
  // Without its parts, a date would stand in for them, and its last split would hold for ever
  // after.
  if (options_.max_features >= 1 || features_[feature].is_calendar_part) return true;
  const std::uint64_t bits = random_bits(random_bits(seed_, leaf.node), feature);
  return static_cast<double>(bits >> 11U) < options_.max_features * 0x1p53;
}

// With `subtract`, the second leaf holds its parent's histogram, which first loses the first's.
void Grower::search(std::span<const Index> leaves, const FeatureList& listed, bool subtract) {
  struct Part {
    std::vector<SplitSearch> searches;
    std::array<FeatureList, 2> open;
  };
  const Index words = shard_.words();
  const Index size = std::ssize(listed);
  const double cells_each = static_cast<double>(features_.cells()) /
                            static_cast<double>(std::max<Index>(1, features_.size()));
  const Executor executor = executor_.all_or_one(static_cast<double>(size) * (30 + cells_each));
  std::vector<Part> parts(executor.threads() == 1 ? 1 : std::min<Index>(size, executor.threads()));
  executor.for_each_pinned(std::ssize(parts), [&](Index p, int) {
    Part part;
    for (const Index leaf : leaves) {
      const Leaf& searched = leaves_[leaf];
      part.searches.emplace_back(features_, rules_, searched.histogram, searched.sums,
                                 searched.bounds);
    }
    const Range some{size * p / std::ssize(parts), size * (p + 1) / std::ssize(parts)};
    for (FeatureList& open : part.open) open.reserve(some.size());
    for (const std::int32_t f : std::span(listed).subspan(some.begin, some.size())) {
      if (subtract) {
        const Index first = features_[f].first_cell * words;
        CellWord* larger = leaves_[leaves[1]].histogram.data() + first;
        simd::loops().tree.subtract(larger, leaves_[leaves[0]].histogram.data() + first,
                                    features_[f].cells() * words, larger);
      }
      for (std::size_t i = 0; i < leaves.size(); ++i) {
        if (!may_split(leaves_[leaves[i]]) || !part.searches[i].is_open(f)) continue;
        part.open[i].push_back(f);
        if (is_drawn(leaves_[leaves[i]], f)) part.searches[i].try_feature(f);
      }
    }
    parts[p] = std::move(part);
  });
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    Leaf& leaf = leaves_[leaves[i]];
    SplitSearch& whole = parts.front().searches[i];
    leaf.open = std::move(parts.front().open[i]);
    for (const Part& part : std::span(parts).subspan(1)) {
      whole.merge(part.searches[i]);
      leaf.open.insert(leaf.open.end(), part.open[i].begin(), part.open[i].end());
    }
    const Random random(random_bits(~seed_, leaf.node));
    leaf.best = whole.result(options_.temperature, random);
    // An unlucky draw of features is no reason to end a branch.
    if (!leaf.best.found()) {
      for (const Index f : leaf.open) {
        if (!is_drawn(leaf, f)) whole.try_feature(f);
      }
      leaf.best = whole.result(options_.temperature, random);
    }
    if (leaf.best.found()) {
      waiting_.emplace_back(leaf.best.gain, -leaves[i]);
      std::ranges::push_heap(waiting_);
    }
    const std::size_t bytes = histograms_in_use_ * leaf.histogram.size() * sizeof(CellWord);
    if (!leaf.best.found() || bytes > kMaxHistogramBytes) release(leaf.histogram);
  }
}

// Turns the leaf's node into a split, and the leaf into the left one of two.
void Grower::record_split(Index leaf) {
  Tree& tree = grown_.tree;
  Leaf& left = leaves_[leaf];
  const Candidate& best = left.best;
  const Feature& feature = features_[best.feature];
  grown_.divisions.push_back(left.division);
  left.divided = false;
  left.part = grown_.divisions.back().left;
  grown_.gains.push_back(best.gain);

  TreeNode& node = tree.nodes[left.node];
  node.feature = static_cast<std::int32_t>(feature.described_as);
  node.left = static_cast<std::int32_t>(tree.nodes.size());
  node.missing_left = best.missing_left;
  if (feature.has_levels) {
    node.level_set = static_cast<std::int32_t>(tree.level_sets.size());
    tree.level_sets.push_back(best.levels);
  } else {
    node.threshold = best.bin < feature.cuts.size() ? feature.cuts.points()[best.bin] : INFINITY;
  }

  Leaf right{node.left + 1, left.part + 1, ++left.depth, left.sums - best.left, left.bounds};
  right.branch = left.branch = interactions_.after_split(left.branch, feature.column);
  left.node = node.left;
  left.sums = best.left;
  if (feature.monotone != 0) {
    const double middle =
        (rules_.step(left.sums, left.bounds) + rules_.step(right.sums, right.bounds)) / 2;
    (feature.monotone > 0 ? left : right).bounds.high = middle;
    (feature.monotone > 0 ? right : left).bounds.low = middle;
  }
  tree.nodes.push_back({.cover = static_cast<double>(left.sums.count)});
  tree.nodes.push_back({.cover = static_cast<double>(right.sums.count)});
  leaves_.push_back(std::move(right));
}

// Orders the smaller child's histogram, and the larger's too if there is no parent's to take it
// from.
void Grower::divide(Index leaf) {
  Leaf& parent = leaves_[leaf];
  const Index left = std::exchange(parts_, parts_ + 2);
  parent.division = division_of(parent.part, left, parent.best, features_[parent.best.feature]);
  parent.divided = true;
  shard_.divide(parent.division, parent.sums.count);
  const std::array<Sums, 2> sums{parent.best.left, parent.sums - parent.best.left};
  const auto may_go_on = [&](Sums side) {
    return may_split(side, parent.depth + 1, std::ssize(leaves_) + 1);
  };
  if (std::ranges::none_of(sums, may_go_on)) return;
  const Index smaller = sums[0].count > sums[1].count ? 1 : 0;
  for (const Index side : {0, 1}) {
    if (side != smaller && !parent.histogram.empty()) continue;
    orders_.push_back({left + side, &parent.open, acquire(parent.children[side])});
  }
}

void Grower::divide_with_runners_up(Index leaf) {
  constexpr std::size_t kMaxMessageBytes = std::size_t{16} << 20U;
  orders_.clear();
  divide(leaf);
  if (shard_.team().has_others() && !orders_.empty()) {
    // The children of these leaves will take about half of the splits that remain.
    const Index remaining = options_.max_leaves - std::ssize(leaves_) - 1;
    std::vector<std::pair<double, Index>> next(
        std::min(std::ssize(waiting_), ceil_div(remaining, 2)));
    std::ranges::partial_sort_copy(waiting_, next, std::greater());
    const std::size_t bytes = orders_.front().out->size() * sizeof(CellWord);
    for (const auto& [gain, negated] : next) {
      if (orders_.size() * bytes > kMaxMessageBytes ||
          histograms_in_use_ * bytes > kMaxHistogramBytes)
        break;
      if (!leaves_[-negated].divided) divide(-negated);
    }
  }
  shard_.fill(orders_);
}

void Grower::split(Index leaf) {
  if (!leaves_[leaf].divided) divide_with_runners_up(leaf);
  std::array<Histogram, 2> filled = std::exchange(leaves_[leaf].children, {});
  Histogram parent = std::exchange(leaves_[leaf].histogram, {});
  record_split(leaf);
  std::array<Index, 2> children{leaf, std::ssize(leaves_) - 1};
  if (leaves_[leaf].sums.count > leaves_.back().sums.count) {
    std::swap(children[0], children[1]);
    std::swap(filled[0], filled[1]);
  }
  if (filled[0].empty()) return release(parent);
  const bool subtract = filled[1].empty();
  leaves_[children[0]].histogram = std::move(filled[0]);
  leaves_[children[1]].histogram = std::move(subtract ? parent : filled[1]);
  search(children, allowed(std::exchange(leaves_[leaf].open, {}), leaves_[leaf].branch), subtract);
}

GrownTree Grower::grow(const SplitRules& rules, std::uint64_t seed) {
  rules_ = rules;
  seed_ = seed;
  leaves_.assign(1, {});
  parts_ = 1;
  waiting_.clear();
  orders_ = {{0, &all_features_, acquire(leaves_[0].histogram)}};
  shard_.fill(orders_);
  leaves_[0].sums = orders_[0].sums;
  leaves_[0].branch = interactions_.root();
  grown_ = {};
  grown_.tree.nodes.push_back({.cover = std::max<double>(1, leaves_[0].sums.count)});
  search(std::array<Index, 1>{0}, root_features_, false);
  while (!waiting_.empty() && std::ssize(leaves_) < options_.max_leaves) {
    std::ranges::pop_heap(waiting_);
    const Index leaf = -waiting_.back().second;
    waiting_.pop_back();
    split(leaf);
  }
  for (Leaf& leaf : leaves_) {
    release(leaf.histogram);
    for (Histogram& child : leaf.children) release(child);
    grown_.leaf_nodes.push_back(leaf.node);
    grown_.leaf_parts.push_back(leaf.part);
    grown_.steps.push_back(rules_.step(leaf.sums, leaf.bounds));
  }
  return std::move(grown_);
}

}  // namespace condex::tree
