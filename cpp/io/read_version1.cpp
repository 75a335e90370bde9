// Each enumerator is checked against the last one that version 1 had, whatever follows it today.

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/body.hpp"
#include "model/distribution.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;

constexpr std::size_t kWordBits = 64;
constexpr std::size_t kSmallestNodeBytes = 20;

Schema read_schema(ByteReader& in) {
  const bool named = in.flag();
  std::vector<Column> columns(in.count(sizeof(std::uint64_t)));
  expect_in_file(!columns.empty(), "it has no columns");
  for (Column& column : columns) {
    column.name = in.text();
    column.kind = in.choice(ColumnKind::category);
    if (column.is_category()) column.levels = Labels::read(in);
  }
  return {std::move(columns), named};
}

Head read_head(ByteReader& in, Index outputs) {
  Head head;
  head.task = in.choice(Task::transform);
  head.link = in.choice(Link::softmax);
  head.column_shaped = in.flag();
  head.needs_offset = in.flag();
  if (head.task == Task::classification) {
    head.classes = Labels::read(in);
    const Index classes = head.classes.size();
    expect_in_file(classes >= 2 && outputs == (classes == 2 ? 1 : classes),
                   "its classes do not match its outputs");
  }
  return head;
}

bool suits(const ColumnEncoding& encoding, const Column& column) {
  const Index size = std::ssize(encoding.values);
  if (encoding.method == Method::compressed) {
    return !column.is_category() && size == 2 && encoding.compression().width > 0;
  }
  if (!column.is_category()) return encoding.method == Method::number && size == 1;
  if (encoding.method == Method::one_hot) return size == 0;
  return encoding.method == Method::table && size % (column.levels.size() + 1) == 0;
}

Encoder read_encoder(ByteReader& in, const Schema& schema) {
  std::vector<ColumnEncoding> columns(schema.width());
  for (Index j = 0; j < schema.width(); ++j) {
    columns[j].method = in.choice(Method::compressed);
    columns[j].flags_missing = in.flag();
    columns[j].values = in.finite_array();
    expect_in_file(suits(columns[j], schema[j]), "an encoding does not suit its column");
  }
  return {schema, std::move(columns)};
}

Mahalanobis read_metric(ByteReader& in, Index features) {
  Mahalanobis metric{in.finite_array(), in.finite_array(), in.finite_array()};
  expect_in_file(features > 0 && metric.features() == features &&
                     std::ssize(metric.scales) == features &&
                     std::ssize(metric.mixing) % features == 0,
                 "a metric does not match its features");
  expect_in_file(metric.mixing.empty() || features <= Mahalanobis::kMostMixed,
                 "a metric mixes too many features");
  return metric;
}

Polynomial read_polynomial(ByteReader& in) {
  const Polynomial polynomial{in.value<std::int32_t>(), in.value<double>()};
  expect_in_file(polynomial.degree > 0 && std::isfinite(polynomial.offset),
                 "a polynomial kernel's parameters are out of range");
  return polynomial;
}

KernelExpansion read_kernel(ByteReader& in, const Schema& schema, Index outputs) {
  Encoder encoder = read_encoder(in, schema);
  Mahalanobis metric = read_metric(in, encoder.features());
  KernelExpansion expansion{.encoder = std::move(encoder),
                            .metric = std::move(metric),
                            .shape = in.choice(KernelShape::polynomial),
                            .precision = in.choice(Precision::float64),
                            .landmarks = in.finite_array(),
                            .coefficients = in.finite_array()};
  if (expansion.shape == KernelShape::polynomial) expansion.polynomial = read_polynomial(in);
  const Index size = expansion.size();
  expect_in_file(size > 0 && std::ssize(expansion.landmarks) == size * expansion.metric.dims() &&
                     std::ssize(expansion.coefficients) == size * outputs,
                 "a kernel term's sizes disagree");
  return expansion;
}

LevelSet read_set(ByteReader& in, Index levels) {
  expect_in_file(levels <= kMaxSetLevels, "a tree splits a category with too many levels");
  LevelSet set;
  for (std::size_t first = 0; first < set.size(); first += kWordBits) {
    set |= LevelSet(in.value<std::uint64_t>()) << first;
  }
  expect_in_file((set >> levels).none(), "a tree splits on an unknown level");
  return set;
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

Forest read_forest(ByteReader& in, const Schema& schema, Index outputs) {
  Forest forest;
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

Term read_term(ByteReader& in, const Schema& schema, Index outputs) {
  if (in.choice(TermTag::forest) == TermTag::kernel) return read_kernel(in, schema, outputs);
  return read_forest(in, schema, outputs);
}

Model read_stage(ByteReader& in) {
  Schema schema = read_schema(in);
  std::vector<double> intercept = in.finite_array();
  const Index outputs = std::ssize(intercept);
  expect_in_file(outputs > 0, "it has no outputs");
  Head head = read_head(in, outputs);
  const Index count = in.count();
  expect_in_file(count <= kMaxTerms, "it has too many terms");
  std::vector<Term> terms;
  terms.reserve(count);
  for (Index t = 0; t < count; ++t) terms.push_back(read_term(in, schema, outputs));
  return {std::move(schema), std::move(head), std::move(intercept), std::move(terms)};
}

Model read_distribution(const Model& mean, ByteReader& in) {
  Model scale = read_stage(in);
  Model cdf = read_stage(in);
  ResidualShape shape{in.finite_array(), in.value<double>(), in.value<double>(), in.value<double>(),
                      in.value<double>()};
  try {
    return mean.with_distribution(std::make_shared<Distribution>(
        std::move(scale), std::move(cdf), std::move(shape), in.finite_array()));
  } catch (const InputError& error) {
    fail<FormatError>("the model file is damaged: ", error.what());
  }
}

}  // namespace

Model read_version1(ByteReader& in) {
  Model model = read_stage(in);
  if (in.flag()) model = read_distribution(model, in);
  return model;
}

}  // namespace condex
