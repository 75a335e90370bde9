#include "model/forest_description.hpp"

#include <algorithm>

namespace condex {
namespace {

constexpr std::size_t kWordBits = 64;
constexpr std::size_t kSmallestNodeBytes = 20;

LevelSet read_set(ByteReader& in, Index levels) {
  expect_in_file(levels <= kMostSetLevels, "a tree splits a category with too many levels");
  LevelSet set;
  for (std::size_t first = 0; first < set.size(); first += kWordBits) {
    set |= LevelSet(in.value<std::uint64_t>()) << first;
  }
  expect_in_file((set >> levels).none(), "a tree splits on an unknown level");
  return set;
}

void write_tree(const Tree& tree, ByteWriter& out) {
  out.value(static_cast<std::uint32_t>(tree.output));
  out.count(std::ssize(tree.nodes));
  for (const TreeNode& node : tree.nodes) {
    out.value(node.feature);
    out.value(node.cover);
    if (node.is_leaf()) {
      out.value(node.value);
      continue;
    }
    out.value(node.left);
    out.flag(node.missing_left);
    if (node.level_set == TreeNode::kNone) {
      out.value(node.threshold);
    } else {
      for (const std::uint64_t word : words_of(tree.level_sets[node.level_set])) out.value(word);
    }
  }
}

TreeNode read_node(ByteReader& in, const Schema& schema, Index features,
                   std::vector<LevelSet>& level_sets) {
  TreeNode node;
  node.feature = in.value<std::int32_t>();
  node.cover = in.value<double>();
  expect_in_file(std::isfinite(node.cover) && node.cover > 0, "a node's cover is not positive");
  if (node.is_leaf()) {
    node.value = in.value<double>();
    expect_in_file(std::isfinite(node.value), "a leaf's value is not finite");
    return node;
  }
  expect_in_file(node.feature >= 0 && node.feature < features, "a tree has an unknown feature");
  node.left = in.value<std::int32_t>();
  node.missing_left = in.flag();
  if (node.feature < schema.width() && schema[node.feature].is_category()) {
    node.level_set = static_cast<std::int32_t>(level_sets.size());
    level_sets.push_back(read_set(in, schema[node.feature].levels.size()));
  } else {
    node.threshold = in.value<double>();
    expect_in_file(!std::isnan(node.threshold), "a threshold is not a number");
  }
  return node;
}

// Whether every node but the root has exactly one parent, which comes before it.
bool is_tree(const std::vector<TreeNode>& nodes) {
  const Index size = std::ssize(nodes);
  if (size == 0) return false;
  std::vector<Index> parents(size);
  for (Index i = 0; i < size; ++i) {
    if (nodes[i].is_leaf()) continue;
    const Index left = nodes[i].left;
    if (left <= i || left + 1 >= size) return false;
    ++parents[left];
    ++parents[left + 1];
  }
  return std::count(parents.begin(), parents.end(), 1) == size - 1;
}

LevelTable read_table(ByteReader& in, const Schema& schema) {
  LevelTable table{.column = in.value<std::uint32_t>(), .values = in.finite_array()};
  expect_in_file(table.column < schema.width() && schema[table.column].is_category() &&
                     std::ssize(table.values) == schema[table.column].levels.size() + 1,
                 "a table of levels does not suit its column");
  return table;
}

}  // namespace

LevelWords words_of(const LevelSet& set) {
  const LevelSet low_word(~std::uint64_t{0});
  LevelWords words;
  for (std::size_t i = 0; i < words.size(); ++i) {
    words[i] = ((set >> (i * kWordBits)) & low_word).to_ullong();
  }
  return words;
}

std::vector<const Tree*> ForestDescription::trees_by_output() const {
  std::vector<const Tree*> ordered;
  ordered.reserve(trees.size());
  for (const Tree& tree : trees) ordered.push_back(&tree);
  std::ranges::stable_sort(ordered, {}, &Tree::output);
  return ordered;
}

void ForestDescription::append(const ForestDescription& other) {
  std::vector<std::int32_t> features;
  for (const LevelTable& table : other.tables) {
    const Index place = std::ranges::find(tables, table) - tables.begin();
    if (place == std::ssize(tables)) tables.push_back(table);
    features.push_back(static_cast<std::int32_t>(width + place));
  }
  for (const Tree& tree : other.trees) {
    for (TreeNode& node : trees.emplace_back(tree).nodes) {
      if (node.feature >= width) node.feature = features[node.feature - width];
    }
  }
}

void ForestDescription::write(ByteWriter& out) const {
  out.count(std::ssize(tables));
  for (const LevelTable& table : tables) {
    out.value(static_cast<std::uint32_t>(table.column));
    out.array(table.values);
  }
  out.count(std::ssize(trees));
  for (const Tree& tree : trees) write_tree(tree, out);
}

ForestDescription ForestDescription::read(ByteReader& in, const Schema& schema, Index outputs) {
  ForestDescription forest;
  forest.width = schema.width();
  forest.outputs = outputs;
  forest.tables.resize(in.count(kSmallestNodeBytes));
  for (LevelTable& table : forest.tables) table = read_table(in, schema);
  const Index features = forest.width + std::ssize(forest.tables);
  forest.trees.resize(in.count(kSmallestNodeBytes));
  for (Tree& tree : forest.trees) {
    tree.output = in.value<std::uint32_t>();
    expect_in_file(tree.output < outputs, "a tree has an unknown output");
    tree.nodes.resize(in.count(kSmallestNodeBytes));
    for (TreeNode& node : tree.nodes) node = read_node(in, schema, features, tree.level_sets);
    expect_in_file(is_tree(tree.nodes), "a tree's nodes do not form a tree");
  }
  return forest;
}

}  // namespace condex
