// A sum of decision trees.
//
// Trees split on *features*. Feature j below `width` is column j of the coded row, and
// feature width + k is the number that `tables[k]` gives to a category's level. Each tree adds the
// values of the leaf that a row reaches to consecutive outputs, in the order of the trees.
#pragma once

#include <array>
#include <bitset>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "data/schema.hpp"

namespace condex {

// A category with more levels than this is split only through a LevelTable.
inline constexpr Index kMaxSetLevels = 255;

// Bit c is set for the level with code c.
using LevelSet = std::bitset<kMaxSetLevels + 1>;
// The same bits, lowest first.
using LevelWords = std::array<std::uint64_t, 4>;
LevelWords words_of(const LevelSet& set);

struct TreeNode {
  static constexpr std::int32_t kNone = -1;

  // kNone in a leaf.
  std::int32_t feature = kNone;
  // The children are nodes `left` and `left + 1`, which come after this one. In a leaf, its
  // row of Tree::values.
  std::int32_t left = 0;
  // In a split on a categorical column, the entry of Tree::level_sets that holds the levels that go
  // left. Otherwise kNone.
  std::int32_t level_set = kNone;
  // Where NaN goes, which stands for a missing value or an unseen level.
  bool missing_left = false;
  // In a split on a number, those up to and including this go left. It may be infinite.
  double threshold = 0;
  // The number of training rows that reached the node; positive.
  double cover = 1;

  bool is_leaf() const { return feature == kNone; }
};

struct Tree {
  // It adds to `outputs` outputs, of which this is the first.
  Index output = 0;
  Index outputs = 1;
  // The root is first.
  std::vector<TreeNode> nodes;
  std::vector<LevelSet> level_sets;
  // A row of `outputs` numbers for each leaf, in any order.
  std::vector<double> values;

  Index leaves() const { return (std::ssize(nodes) + 1) / 2; }
  // What a leaf adds to the scores.
  std::span<const double> value(const TreeNode& leaf) const {
    return std::span(values).subspan(leaf.left * outputs, outputs);
  }
  std::span<double> value(const TreeNode& leaf) {
    return std::span(values).subspan(leaf.left * outputs, outputs);
  }
  // Gives a leaf a new row of zeros.
  std::span<double> add_value(TreeNode& leaf) {
    leaf.left = static_cast<std::int32_t>(std::ssize(values) / outputs);
    values.resize(values.size() + outputs);
    return value(leaf);
  }

  // Whether a row whose feature has this value goes left at the node.
  bool goes_left(const TreeNode& node, double feature) const {
    if (std::isnan(feature)) return node.missing_left;
    if (node.level_set == TreeNode::kNone) return feature <= node.threshold;
    return level_sets[node.level_set][static_cast<std::size_t>(feature)];
  }
  // What goes right at a split by levels, with the last bit for NaN.
  LevelSet right_slots(const TreeNode& node) const {
    return (~level_sets[node.level_set]).set(kMaxSetLevels, !node.missing_left);
  }
};

// A finite number for each level of a categorical column, and a last one for NaN.
struct LevelTable {
  Index column = 0;
  std::vector<double> values;

  double operator()(double code) const { return values[level_slot(code, std::ssize(values) - 1)]; }
  bool operator==(const LevelTable&) const = default;
};

struct Forest {
  Index width = 0;  // Of the coded row.
  Index outputs = 1;
  std::vector<LevelTable> tables;
  std::vector<Tree> trees;

  // The table that gives a feature, or null if the feature is a column itself.
  const LevelTable* table_of(Index feature) const {
    return feature < width ? nullptr : &tables[feature - width];
  }
  // The column on which a feature depends.
  Index column_of(Index feature) const {
    return feature < width ? feature : tables[feature - width].column;
  }

  // Adds the trees of a forest with the same schema and outputs after these.
  void append(Forest other);
};

}  // namespace condex
