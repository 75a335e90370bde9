#include "io/body.hpp"
#include "model/distribution.hpp"

namespace condex {
namespace {

void write(const Schema& schema, ByteWriter& out) {
  out.flag(schema.named());
  out.count(schema.width());
  for (const Column& column : schema.columns()) {
    out.array(column.name);
    out.value(column.kind);
    if (column.is_category()) column.levels.write(out);
  }
}

void write(const Head& head, ByteWriter& out) {
  out.value(head.task);
  out.value(head.link);
  out.flag(head.column_shaped);
  out.flag(head.needs_offset);
  if (head.task == Task::classification) head.classes.write(out);
}

void write(const KernelExpansion& kernel, ByteWriter& out) {
  out.value(TermTag::kernel);
  for (Index j = 0; j < kernel.encoder.inputs(); ++j) {
    out.value(kernel.encoder[j].method);
    out.flag(kernel.encoder[j].flags_missing);
    out.array(kernel.encoder[j].values);
  }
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

void write_stage(const Model& model, ByteWriter& out) {
  if (std::ssize(model.terms()) > kMaxTerms) fail("a file holds at most ", kMaxTerms, " terms");
  write(model.schema(), out);
  out.array(model.intercept());
  write(model.head(), out);
  out.count(std::ssize(model.terms()));
  for (const Term& term : model.terms()) {
    std::visit([&](const auto& kind) { write(kind, out); }, term);
  }
}

void write(const Distribution& distribution, ByteWriter& out) {
  const ResidualShape& shape = distribution.shape();
  write_stage(distribution.scale(), out);
  write_stage(distribution.cdf(), out);
  out.array(shape.knots);
  for (const double value : {shape.lower_tail, shape.upper_tail, shape.lowest, shape.highest}) {
    out.value(value);
  }
  out.array(distribution.calibration());
}

}  // namespace

void write_body(const Model& model, ByteWriter& out) {
  write_stage(model, out);
  out.flag(model.distribution() != nullptr);
  if (model.distribution() != nullptr) write(*model.distribution(), out);
}

}  // namespace condex
