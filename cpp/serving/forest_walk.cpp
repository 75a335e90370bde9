#include "serving/forest_walk.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "data/cuts.hpp"

namespace condex {
namespace {

// The trees whose leaves are found before their values are added.
constexpr Index kGroup = 128;
constexpr Index kTogether = 8;

constexpr std::uint64_t kWordBits = 64;

// The mean number of splits that the training rows passed.
double mean_depth(const Tree& tree) {
  double passed = 0;
  for (const TreeNode& node : tree.nodes) {
    if (!node.is_leaf()) passed += std::min(1.0, node.cover / tree.nodes.front().cover);
  }
  return passed;
}

}  // namespace

ForestWalk::ForestWalk(const ForestInputs& inputs) : inputs_(&inputs), first_key_(inputs.size()) {
  for (const bool levels : {false, true}) {
    first_level_key_ = static_cast<std::uint32_t>(keys_);
    for (Index input = 0; input < inputs.size(); ++input) {
      if (inputs[input].has_levels != levels) continue;
      first_key_[input] = static_cast<std::uint32_t>(keys_);
      keys_ += levels ? 1 : 2;
    }
  }
  double depths = 0;
  for (const TreeGroup& group : inputs.leaves().groups()) {
    for (Index t = group.trees.begin; t < group.trees.end; ++t) {
      add_tree(*inputs.trees()[t], inputs.leaves().starts()[t], group.stride);
      depths += mean_depth(*inputs.trees()[t]);
    }
  }
  const auto trees = static_cast<double>(roots_.size());
  blind_passes_ = std::max<Index>(1, std::lround(depths / std::max(1.0, trees)));
  roots_.resize(round_up(std::ssize(roots_), kTogether));
}

double ForestWalk::nanoseconds_per_row(const ForestInputs& inputs) {
  double depths = 0;
  bool has_levels = false;
  for (const Tree* tree : inputs.trees()) {
    depths += mean_depth(*tree);
    has_levels = has_levels || !tree->level_sets.empty();
  }
  return static_cast<double>(5 * std::ssize(inputs.trees()) + 2 * inputs.size()) +
         (has_levels ? 2 : 1) * depths;
}

void ForestWalk::add_tree(const Tree& tree, Index first_value, Index stride) {
  if (nodes_.size() + tree.nodes.size() > std::numeric_limits<std::int32_t>::max()) {
    fail("a forest can have at most 2**31 - 1 nodes");
  }
  const auto root = static_cast<std::uint32_t>(nodes_.size());
  roots_.push_back(root);
  const std::vector<std::int32_t> numbers = SplitOrder(tree).numbers;
  for (const TreeNode& node : tree.nodes) {
    if (node.is_leaf()) {
      const auto itself = static_cast<std::uint32_t>(nodes_.size());
      const auto place = static_cast<std::uint64_t>(first_value + numbers[itself - root] * stride);
      const auto value = std::bit_cast<std::uint64_t>(tree.value(node)[0]);
      nodes_.push_back({tree.outputs == 1 ? value : place, 0, itself});
      continue;
    }
    const std::uint32_t key = first_key_[inputs_->input_of(node.feature)];
    const std::uint32_t left = root + node.left;
    if (node.level_set == TreeNode::kNone) {
      nodes_.push_back({ordered_key(node.threshold), key + (node.missing_left ? 0 : 1), left});
      continue;
    }
    nodes_.push_back({level_bits_.size() * kWordBits, key, left});
    const LevelWords words = words_of(tree.right_slots(node));
    level_bits_.insert(level_bits_.end(), words.begin(), words.end());
  }
}

inline void ForestWalk::set_keys(Index input, double value, std::uint64_t* keys) const {
  const std::uint32_t first = first_key_[input];
  if (first >= first_level_key_) {
    keys[first] = level_slot(value, kMaxSetLevels);
    return;
  }
  const std::uint64_t missing = std::isnan(value) ? ~std::uint64_t{0} : 0;
  keys[first] = ordered_key(value) & ~missing;
  keys[first + 1] = ordered_key(value) | missing;
}

template <bool kLevels>
void ForestWalk::find_leaves(const std::uint64_t* keys, Range trees, std::uint32_t* leaves) const {
  const Node* nodes = nodes_.data();
  const std::uint64_t* level_bits = level_bits_.data();
  const std::uint32_t first_level_key = first_level_key_;
  const auto step = [&](std::uint64_t at) -> std::uint64_t {
    const Node& node = nodes[at];
    const std::uint64_t key = keys[node.key];
    if constexpr (!kLevels) return std::uint64_t{node.left} + (node.operand < key ? 1 : 0);
    const std::uint64_t by_level = node.key >= first_level_key ? ~std::uint64_t{0} : 0;
    const std::uint64_t bit = (node.operand + key) & by_level;
    const std::uint64_t in_set = level_bits[bit / kWordBits] >> (bit % kWordBits);
    return std::uint64_t{node.left} +
           ((in_set & by_level & 1U) | (node.operand < (key & ~by_level) ? 1 : 0));
  };
  const Index count = trees.size();
  // The last few trees are padded with copies of the first, whose leaves are ignored.
  for (Index first = 0; first < count; first += kTogether) {
    std::array<std::uint64_t, kTogether> at;
    for (Index i = 0; i < kTogether; ++i) at[i] = roots_[trees.begin + first + i];
    for (Index pass = blind_passes_; pass > 0; --pass) {
#pragma GCC unroll 16
      for (Index i = 0; i < kTogether; ++i) at[i] = step(at[i]);
    }
    for (Index i = 0; i < kTogether; ++i) leaves[first + i] = at[i];
  }
  // Bits, since a list's stores would have addresses that wait for the loads, and stall them.
  std::array<std::uint64_t, kGroup / kWordBits> unfinished{};
  for (Index tree = 0; tree < count; tree += kWordBits) {
    std::uint64_t bits = 0;
    for (Index i = std::min<Index>(count, tree + kWordBits) - 1; i >= tree; --i) {
      bits += bits + (nodes[leaves[i]].key != 0 ? 1 : 0);
    }
    unfinished[tree / kWordBits] = bits;
  }
  while (std::ranges::any_of(unfinished, std::identity{})) {
    for (std::size_t word = 0; word < unfinished.size(); ++word) {
      std::uint64_t still = 0;
      for (std::uint64_t rest = unfinished[word]; rest != 0; rest &= rest - 1) {
        const int place = std::countr_zero(rest);
        std::uint32_t& at = leaves[word * kWordBits + place];
        at = step(step(at));
        still |= std::uint64_t{nodes[at].key != 0} << place;
      }
      unfinished[word] = still;
    }
  }
}

void ForestWalk::add(const std::uint64_t* keys, double* sums, double* scores) const {
  const Range all{0, std::ssize(inputs_->trees())};
  std::array<std::uint32_t, kGroup> leaves;
  const TreeGroup* group = inputs_->leaves().groups().data();
  for (const Range trees : all.split(kGroup)) {
    if (level_bits_.empty()) {
      find_leaves<false>(keys, trees, leaves.data());
    } else {
      find_leaves<true>(keys, trees, leaves.data());
    }
    const auto operand = [&](Index tree) { return nodes_[leaves[tree - trees.begin]].operand; };
    for (Index tree = trees.begin; tree < trees.end;) {
      if (tree == group->trees.end) ++group;
      const Index end = std::min(trees.end, group->trees.end);
      if (group->outputs == 1) {
        double score = scores[group->output];
        for (; tree < end; ++tree) score += std::bit_cast<double>(operand(tree));
        scores[group->output] = score;
      } else {
        std::array<Index, kGroup> places;
        Index* last = places.data();
        for (; tree < end; ++tree) *last++ = static_cast<Index>(operand(tree));
        inputs_->leaves().add_vectors(*group, {places.data(), last}, sums, scores);
      }
    }
  }
}

void ForestWalk::add_row(const double* row, double* scores, Scratch& scratch) const {
  auto* keys = scratch.take<std::uint64_t>(keys_);
  keys[0] = 0;
  for (Index input = 0, inputs = inputs_->size(); input < inputs; ++input) {
    const ForestInput& source = (*inputs_)[input];
    set_keys(input, source(row[source.column]), keys);
  }
  add(keys, scratch.take<double>(inputs_->leaves().max_stride()), scores);
}

void ForestWalk::add_block(const Rows& rows, Range block, double* scores) const {
  Scratch scratch;
  auto* keys = scratch.take<std::uint64_t>(keys_);
  auto* sums = scratch.take<double>(inputs_->leaves().max_stride());
  keys[0] = 0;
  inputs_->for_rows(rows, block, [&](Index i, const double* values) {
    for (Index input = 0, inputs = inputs_->size(); input < inputs; ++input) {
      set_keys(input, values[input], keys);
    }
    add(keys, sums, scores + i * inputs_->outputs());
  });
}

}  // namespace condex
