#include "bindings/terms.hpp"

#include <algorithm>
#include <array>

namespace condex::bindings {
namespace {

// None for the shapes that only transformers use.
py::object name_of(KernelShape shape) {
  if (shape > KernelShape::rbf) return py::none();
  return py::cast(shape).attr("name");
}

py::dict describe(const KernelExpansion& kernel) {
  constexpr std::array kMethods{"number", "one_hot", "table", "compressed"};
  py::list encodings;
  for (Index j = 0; j < kernel.encoder.inputs(); ++j) {
    const ColumnEncoding& column = kernel.encoder[j];
    encodings.append(py::dict("method"_a = kMethods.at(static_cast<std::size_t>(column.method)),
                              "flags_missing"_a = column.flags_missing,
                              "values"_a = to_array(column.values)));
  }
  return py::dict(
      "kind"_a = "kernel", "encodings"_a = encodings, "centre"_a = to_array(kernel.metric.centre),
      "scales"_a = to_array(kernel.metric.scales), "mixing"_a = to_array(kernel.metric.mixing),
      "shape"_a = name_of(kernel.shape), "landmarks"_a = to_array(kernel.landmarks),
      "coefficients"_a = to_array(kernel.coefficients));
}

template <class T>
Array<T> field_of(const Tree& tree, T TreeNode::* field) {
  Array<T> values(std::ssize(tree.nodes));
  std::ranges::transform(tree.nodes, values.mutable_data(), field);
  return values;
}

py::dict describe(const Tree& tree) {
  py::list level_sets;
  for (const LevelSet& set : tree.level_sets) level_sets.append(to_array(words_of(set)));
  return py::dict("output"_a = tree.output, "feature"_a = field_of(tree, &TreeNode::feature),
                  "left"_a = field_of(tree, &TreeNode::left),
                  "level_set"_a = field_of(tree, &TreeNode::level_set),
                  "missing_left"_a = field_of(tree, &TreeNode::missing_left),
                  "threshold"_a = field_of(tree, &TreeNode::threshold),
                  "value"_a = field_of(tree, &TreeNode::value),
                  "cover"_a = field_of(tree, &TreeNode::cover), "level_sets"_a = level_sets);
}

py::dict describe(const Forest& forest) {
  py::list tables;
  for (const LevelTable& table : forest.tables) {
    tables.append(py::make_tuple(table.column, to_array(table.values)));
  }
  py::list trees;
  for (const Tree& tree : forest.trees) trees.append(describe(tree));
  return py::dict("kind"_a = "forest", "tables"_a = tables, "trees"_a = trees);
}

}  // namespace

py::list describe_terms(const Model& model) {
  py::list terms;
  for (const Term& term : model.terms()) {
    terms.append(std::visit([](const auto& kind) { return describe(kind); }, term));
  }
  return terms;
}

}  // namespace condex::bindings
