// Reads a stage of any version. Later versions add fields after those of version 1, and each
// enumerator is checked against the last one that the file's version had.

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/body.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;
using Version = std::uint32_t;

constexpr std::size_t kWordBits = 64;
constexpr std::size_t kSmallestNodeBytes = 20;
constexpr std::size_t kSmallestEncodingBytes = 31;
constexpr std::size_t kSmallestSlopesBytes = 48;

Index read_position(ByteReader& in) { return in.value<std::int32_t>(); }

std::optional<double> read_optional(ByteReader& in) {
  return in.flag() ? std::optional(in.value<double>()) : std::nullopt;
}

Bounds read_bounds(ByteReader& in) { return {in.value<double>(), in.value<double>()}; }

Column read_column(ByteReader& in, Version version) {
  Column column{.name = in.text(),
                .kind = in.choice(version == 1 ? ColumnKind::category : ColumnKind::duration)};
  if (column.has_labels()) column.levels = Labels::read(in, column.kind == ColumnKind::ordered);
  if (version == 1) return column;
  column.role = in.choice(ColumnRole::exposure);
  column.had_missing = in.flag();
  if (column.kind != ColumnKind::date) return column;
  column.trusts_numbers = in.flag();
  column.zone = {in.text(), in.finite_array(), in.finite_array()};
  return column;
}

Schema read_schema(ByteReader& in, Version version) {
  const bool named = in.flag();
  std::vector<Column> columns(in.count(sizeof(std::uint64_t)));
  expect_in_file(!columns.empty(), "it has no columns");
  for (Column& column : columns) column = read_column(in, version);
  if (version == 1) return {std::move(columns), named, Reading::untyped};
  Schema schema(std::move(columns), named, in.choice(Reading::absent_as_missing));
  const Index count = in.count();
  for (Index k = 0; k < count; ++k) {
    const Index position = schema.add({in.choice(Operation::phase), read_position(in),
                                       read_position(in), in.finite_array(), in.flag()});
    expect_in_file(position == schema.width() + k, "it derives a feature twice");
  }
  return schema;
}

Head read_head(ByteReader& in, Version version, Index outputs) {
  Head head;
  head.task = in.choice(Task::transform);
  head.link = in.choice(Link::softmax);
  head.column_shaped = in.flag();
  head.needs_offset = in.flag();
  if (head.task != Task::classification) return head;
  head.classes = Labels::read(in);
  if (version > 1) {
    head.several_labels = in.flag();
    head.threshold = read_optional(in);
  }
  const Index classes = head.classes.size();
  expect_in_file(classes >= 2 && (head.several_labels || outputs == (classes == 2 ? 1 : classes)),
                 "its classes do not match its outputs");
  return head;
}

// Version 1 encodes each column in turn, without bounds.
Encoder read_encoder(ByteReader& in, Version version, const Schema& schema) {
  std::vector<ColumnEncoding> encodings(version == 1 ? schema.width()
                                                     : in.count(kSmallestEncodingBytes));
  for (Index j = 0; ColumnEncoding& encoding : encodings) {
    encoding.method = in.choice(version == 1 ? Method::compressed : Method::circle);
    encoding.flags_missing = in.flag();
    encoding.values = in.finite_array();
    encoding.column = version == 1 ? j++ : read_position(in);
    if (version == 1) continue;
    encoding.bounds = read_bounds(in);
    encoding.sentinel = read_optional(in);
  }
  return {schema, std::move(encodings)};
}

Mahalanobis read_metric(ByteReader& in, Index features) {
  Mahalanobis metric{in.finite_array(), in.finite_array(), in.finite_array()};
  expect_in_file(features > 0 && metric.features() == features &&
                     std::ssize(metric.scales) == features &&
                     std::ssize(metric.mixing) % features == 0,
                 "a metric does not match its features");
  expect_in_file(metric.mixing.empty() || features <= Mahalanobis::kMaxMixed,
                 "a metric mixes too many features");
  return metric;
}

Polynomial read_polynomial(ByteReader& in) {
  const Polynomial polynomial{in.value<std::int32_t>(), in.value<double>()};
  expect_in_file(polynomial.degree > 0 && std::isfinite(polynomial.offset),
                 "a polynomial kernel's parameters are out of range");
  return polynomial;
}

KernelExpansion read_kernel(ByteReader& in, Encoder encoder, Index outputs) {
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

TreeNode read_node(ByteReader& in, const Schema& schema, Index features, Tree& tree) {
  TreeNode node;
  node.feature = in.value<std::int32_t>();
  node.cover = in.value<double>();
  expect_in_file(std::isfinite(node.cover) && node.cover > 0, "a node's cover is not positive");
  if (node.is_leaf()) {
    for (double& value : tree.add_value(node)) {
      value = in.value<double>();
      expect_in_file(std::isfinite(value), "a leaf's value is not finite");
    }
    return node;
  }
  expect_in_file(node.feature >= 0 && node.feature < features, "a tree has an unknown feature");
  node.left = in.value<std::int32_t>();
  node.missing_left = in.flag();
  if (node.feature < schema.coded_width() && schema[node.feature].is_category()) {
    node.level_set = static_cast<std::int32_t>(tree.level_sets.size());
    tree.level_sets.push_back(read_set(in, schema[node.feature].levels.size()));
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
  expect_in_file(table.column < schema.coded_width() && schema[table.column].is_category() &&
                     std::ssize(table.values) == schema[table.column].levels.size() + 1,
                 "a table of levels does not suit its column");
  return table;
}

Forest read_forest(ByteReader& in, Version version, const Schema& schema, Index outputs) {
  Forest forest;
  forest.width = schema.coded_width();
  forest.outputs = outputs;
  forest.tables.resize(in.count(kSmallestNodeBytes));
  for (LevelTable& table : forest.tables) table = read_table(in, schema);
  const Index features = forest.width + std::ssize(forest.tables);
  forest.trees.resize(in.count(kSmallestNodeBytes));
  for (Tree& tree : forest.trees) {
    tree.output = in.value<std::uint32_t>();
    if (version > 1) tree.outputs = in.value<std::uint32_t>();
    expect_in_file(tree.outputs > 0 && tree.output + tree.outputs <= outputs,
                   "a tree has an unknown output");
    tree.nodes.resize(in.count(kSmallestNodeBytes));
    for (TreeNode& node : tree.nodes) node = read_node(in, schema, features, tree);
    expect_in_file(is_tree(tree.nodes), "a tree's nodes do not form a tree");
  }
  return forest;
}

Linear read_linear(ByteReader& in, Encoder encoder, Index outputs) {
  Linear linear{std::move(encoder), outputs, in.finite_array(), in.finite_array(), {}};
  linear.slopes.resize(in.count(kSmallestSlopesBytes));
  for (Slopes& slopes : linear.slopes) {
    slopes = {read_position(in), read_position(in), in.value<double>(), in.finite_array(),
              read_bounds(in)};
  }
  linear.check();
  return linear;
}

Term read_term(ByteReader& in, Version version, const Schema& schema, Index outputs) {
  const TermTag tag = in.choice(version == 1 ? TermTag::forest : TermTag::linear);
  if (tag == TermTag::forest) return read_forest(in, version, schema, outputs);
  Encoder encoder = read_encoder(in, version, schema);
  if (tag == TermTag::kernel) return read_kernel(in, std::move(encoder), outputs);
  return read_linear(in, std::move(encoder), outputs);
}

}  // namespace

Model read_stage(ByteReader& in, std::uint32_t version) {
  Schema schema = read_schema(in, version);
  std::vector<double> intercept = in.finite_array();
  const Index outputs = std::ssize(intercept);
  expect_in_file(outputs > 0, "it has no outputs");
  Head head = read_head(in, version, outputs);
  const Index count = in.count();
  std::vector<Term> terms;
  while (std::ssize(terms) < count) terms.push_back(read_term(in, version, schema, outputs));
  // Each takes memory in proportion to the schema. Version 1's blends kept theirs apart.
  constexpr Index kMaxForests = 64;
  const auto is_forest = [](const Term& term) { return std::holds_alternative<Forest>(term); };
  expect_in_file(std::ranges::count_if(terms, is_forest) <= kMaxForests, "it has too many forests");
  return {std::move(schema), std::move(head), std::move(intercept), std::move(terms)};
}

}  // namespace condex
