#include "io/body.hpp"

namespace condex {
namespace {

void write_position(Index column, ByteWriter& out) { out.value(static_cast<std::int32_t>(column)); }

void write(std::optional<double> number, ByteWriter& out) {
  out.flag(number.has_value());
  if (number) out.value(*number);
}

void write(const Bounds& bounds, ByteWriter& out) {
  out.value(bounds.lowest);
  out.value(bounds.highest);
}

void write(const Column& column, ByteWriter& out) {
  out.array(column.name);
  out.value(column.kind);
  if (column.has_labels()) column.levels.write(out);
  out.value(column.role);
  out.flag(column.had_missing);
  if (column.kind != ColumnKind::date) return;
  out.flag(column.trusts_numbers);
  out.array(column.zone.name);
  out.array(column.zone.transitions);
  out.array(column.zone.offsets);
}

void write(const Schema& schema, ByteWriter& out) {
  out.flag(schema.named());
  out.count(schema.width());
  for (const Column& column : schema.columns()) write(column, out);
  out.value(schema.reading());
  out.count(std::ssize(schema.derived()));
  for (const DerivedFeature& feature : schema.derived()) {
    out.value(feature.operation);
    write_position(feature.first, out);
    write_position(feature.second, out);
    out.array(feature.values);
    out.flag(feature.as_levels);
  }
}

void write(const Head& head, ByteWriter& out) {
  out.value(head.task);
  out.value(head.link);
  out.flag(head.column_shaped);
  out.flag(head.needs_offset);
  if (head.task != Task::classification) return;
  head.classes.write(out);
  out.flag(head.several_labels);
  write(head.threshold, out);
}

void write(const Encoder& encoder, ByteWriter& out) {
  out.count(encoder.inputs());
  for (const ColumnEncoding& encoding : encoder.encodings()) {
    out.value(encoding.method);
    out.flag(encoding.flags_missing);
    out.array(encoding.values);
    write_position(encoding.column, out);
    write(encoding.bounds, out);
    write(encoding.sentinel, out);
  }
}

void write(const KernelExpansion& kernel, ByteWriter& out) {
  out.value(TermTag::kernel);
  write(kernel.encoder, out);
  out.array(kernel.metric.centre);
  out.array(kernel.metric.scales);
  out.array(kernel.metric.mixing);
  out.value(kernel.shape);
  out.value(kernel.precision);
  out.array(kernel.landmarks);
  out.array(kernel.coefficients);
  if (kernel.shape != KernelShape::polynomial) return;
  out.value<std::int32_t>(kernel.polynomial.degree);
  out.value(kernel.polynomial.offset);
}

void write(const Tree& tree, ByteWriter& out) {
  out.value(static_cast<std::uint32_t>(tree.output));
  out.value(static_cast<std::uint32_t>(tree.outputs));
  out.count(std::ssize(tree.nodes));
  for (const TreeNode& node : tree.nodes) {
    out.value(node.feature);
    out.value(node.cover);
    if (node.is_leaf()) {
      for (const double value : tree.value(node)) out.value(value);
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

void write(const Forest& forest, ByteWriter& out) {
  out.value(TermTag::forest);
  out.count(std::ssize(forest.tables));
  for (const LevelTable& table : forest.tables) {
    out.value(static_cast<std::uint32_t>(table.column));
    out.array(table.values);
  }
  out.count(std::ssize(forest.trees));
  for (const Tree& tree : forest.trees) write(tree, out);
}

void write(const Linear& linear, ByteWriter& out) {
  out.value(TermTag::linear);
  write(linear.encoder, out);
  out.array(linear.centre);
  out.array(linear.coefficients);
  out.count(std::ssize(linear.slopes));
  for (const Slopes& slopes : linear.slopes) {
    write_position(slopes.number, out);
    write_position(slopes.category, out);
    out.value(slopes.centre);
    out.array(slopes.table);
    write(slopes.bounds, out);
  }
}

}  // namespace

void write_stage(const Model& model, ByteWriter& out) {
  write(model.schema(), out);
  out.array(model.intercept());
  write(model.head(), out);
  out.count(std::ssize(model.terms()));
  for (const Term& term : model.terms()) {
    std::visit([&](const auto& kind) { write(kind, out); }, term);
  }
}

}  // namespace condex
