// Builds a model from the arrays of another library's forest.

#include <string>
#include <tuple>

#include "bindings/bindings.hpp"
#include "io/format.hpp"

namespace condex::bindings {
namespace {

Schema schema_of(std::vector<std::string> names, std::vector<std::optional<Labels>> levels,
                 Reading reading) {
  std::vector<Column> columns(levels.size());
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (!names.empty()) columns[j].name = std::move(names.at(j));
    if (std::optional<Labels>& labels = levels[j]) {
      columns[j].kind = ColumnKind::category;
      columns[j].levels = std::move(*labels);
    }
  }
  return {std::move(columns), !names.empty(), reading};
}

// `nodes` holds a condex._convert.forest.Node for each node, and `values` a row for each leaf.
Tree tree_of(Index output, const py::list& nodes, const Array<double>& values) {
  Tree tree;
  tree.output = output;
  tree.outputs = values.shape(1);
  tree.values.assign(values.data(), values.data() + values.size());
  for (const py::handle given : nodes) {
    TreeNode& node = tree.nodes.emplace_back();
    const auto field = [&]<class T>(const char* name, T& value) {
      value = given.attr(name).cast<T>();
    };
    field("feature", node.feature);
    field("left", node.left);
    field("missing_left", node.missing_left);
    field("threshold", node.threshold);
    field("cover", node.cover);
    if (node.is_leaf() && (node.left < 0 || node.left >= values.shape(0))) {
      fail("a leaf has no value");
    }
    if (const auto levels = given.attr("levels").cast<std::optional<std::vector<std::size_t>>>()) {
      node.level_set = static_cast<std::int32_t>(tree.level_sets.size());
      LevelSet& set = tree.level_sets.emplace_back();
      for (const std::size_t level : *levels) set.set(level);
    }
  }
  return tree;
}

Model forest_model(std::vector<std::string> names, std::vector<std::optional<Labels>> levels,
                   Link link, std::optional<Labels> classes, std::vector<double> intercept,
                   const std::vector<std::pair<Index, Array<double>>>& tables,
                   const std::vector<std::tuple<Index, py::list, Array<double>>>& trees,
                   bool absent_is_missing) {
  Schema schema = schema_of(std::move(names), std::move(levels),
                            absent_is_missing ? Reading::absent_as_missing : Reading::typed);
  Head head{.link = link};
  if (classes) {
    head.task = Task::classification;
    head.classes = std::move(*classes);
    head.several_labels = link != Link::softmax && intercept.size() > 1;
  }
  Forest forest;
  forest.width = schema.width();
  forest.outputs = std::ssize(intercept);
  for (const auto& [column, values] : tables) {
    forest.tables.push_back({column, {view(values).begin(), view(values).end()}});
  }
  for (const auto& [output, nodes, values] : trees) {
    forest.trees.push_back(tree_of(output, nodes, values));
  }
  // The engines trust a model, and the file's reader is the one place that checks all of it.
  return deserialize(
      serialize({std::move(schema), std::move(head), std::move(intercept), std::move(forest)}));
}

}  // namespace

void bind_convert(py::module_& module) {
  module.attr("max_set_levels") = kMaxSetLevels;
  module.def("forest_model", forest_model, "names"_a, "levels"_a, "link"_a, "classes"_a,
             "intercept"_a, "tables"_a, "trees"_a, "absent_is_missing"_a = false);
}

}  // namespace condex::bindings
