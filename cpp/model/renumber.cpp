#include "model/renumber.hpp"

#include <numeric>
#include <utility>

namespace condex {
namespace {

constexpr Index kNone = DerivedFeature::kNone;

using Flags = std::vector<bool>;
using Positions = std::span<const Index>;

void mark_used(const Encoder& encoder, Flags& used) {
  for (const ColumnEncoding& encoding : encoder.encodings()) used[encoding.column] = true;
}

void mark_used(const KernelExpansion& kernel, Flags& used) { mark_used(kernel.encoder, used); }

void mark_used(const Linear& linear, Flags& used) {
  mark_used(linear.encoder, used);
  for (const Slopes& slopes : linear.slopes) used[slopes.number] = used[slopes.category] = true;
}

void mark_used(const Forest& forest, Flags& used) {
  for (const Tree& tree : forest.trees) {
    for (const TreeNode& node : tree.nodes) {
      if (!node.is_leaf()) used[forest.column_of(node.feature)] = true;
    }
  }
}

void renumber(Encoder& encoder, Positions positions, const Schema& schema) {
  std::vector<ColumnEncoding> encodings(encoder.encodings().begin(), encoder.encodings().end());
  for (ColumnEncoding& encoding : encodings) encoding.column = positions[encoding.column];
  encoder = Encoder(schema, std::move(encodings));
}

void renumber(KernelExpansion& kernel, Positions positions, const Schema& schema) {
  renumber(kernel.encoder, positions, schema);
}

void renumber(Linear& linear, Positions positions, const Schema& schema) {
  renumber(linear.encoder, positions, schema);
  for (Slopes& slopes : linear.slopes) {
    slopes.number = positions[slopes.number];
    slopes.category = positions[slopes.category];
  }
}

void renumber(Forest& forest, Positions positions, const Schema& schema) {
  forest.width = schema.coded_width();
  std::vector<Index> features(positions.begin(), positions.end());
  for (LevelTable& table : std::exchange(forest.tables, {})) {
    features.push_back(forest.width + std::ssize(forest.tables));
    table.column = positions[table.column];
    if (table.column != kNone) forest.tables.push_back(std::move(table));
  }
  for (Tree& tree : forest.trees) {
    for (TreeNode& node : tree.nodes) {
      if (!node.is_leaf()) node.feature = static_cast<std::int32_t>(features[node.feature]);
    }
  }
}

Flags used_columns(const Model& model) {
  const Schema& schema = model.schema();
  Flags used(schema.coded_width());
  for (const Term& term : model.terms()) {
    std::visit([&](const auto& kind) { mark_used(kind, used); }, term);
  }
  for (Index j = schema.coded_width() - 1; j >= schema.width(); --j) {
    const DerivedFeature& feature = *schema.derivation(j);
    if (!used[j]) continue;
    used[feature.first] = true;
    if (feature.second != kNone) used[feature.second] = true;
  }
  return used;
}

}  // namespace

std::vector<Index> add_used_features(const Model& model, Schema& schema) {
  std::vector<Index> positions(schema.width());
  std::iota(positions.begin(), positions.end(), 0);
  if (model.schema().derived().empty()) return positions;
  const Flags used = used_columns(model);
  for (DerivedFeature feature : model.schema().derived()) {
    feature.first = positions[feature.first];
    if (feature.second != kNone) feature.second = positions[feature.second];
    positions.push_back(used[positions.size()] ? schema.add(feature) : kNone);
  }
  return positions;
}

Term renumbered(Term term, std::span<const Index> positions, const Schema& schema) {
  std::visit([&](auto& kind) { renumber(kind, positions, schema); }, term);
  return term;
}

}  // namespace condex
