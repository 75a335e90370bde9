#include "bindings/terms.hpp"

#include <algorithm>
#include <tuple>

#include "data/dataset.hpp"

namespace condex::bindings {
namespace {

// None for the shapes that only transformers use.
py::object name_of(KernelShape shape) {
  if (shape > KernelShape::rbf) return py::none();
  return py::cast(shape).attr("name");
}

py::list describe(const Encoder& encoder) {
  py::list encodings;
  for (const ColumnEncoding& encoding : encoder.encodings()) {
    encodings.append(
        py::dict("column"_a = encoding.column, "method"_a = py::cast(encoding.method).attr("name"),
                 "flags_missing"_a = encoding.flags_missing, "values"_a = to_array(encoding.values),
                 "lowest"_a = encoding.bounds.lowest, "highest"_a = encoding.bounds.highest,
                 "sentinel"_a = encoding.sentinel));
  }
  return encodings;
}

// Python's form of Slopes: the two columns, the centre, the table and the bounds.
using SlopesFields = std::tuple<Index, Index, double, Array<double>, double, double>;

py::dict describe(const Linear& linear) {
  std::vector<SlopesFields> slopes;
  slopes.reserve(linear.slopes.size());
  for (const auto& [number, category, centre, table, bounds] : linear.slopes) {
    slopes.emplace_back(number, category, centre, to_array(table), bounds.lowest, bounds.highest);
  }
  return py::dict("kind"_a = "linear", "encodings"_a = describe(linear.encoder),
                  "centre"_a = to_array(linear.centre),
                  "coefficients"_a = to_array(linear.coefficients), "slopes"_a = slopes);
}

py::dict describe(const KernelExpansion& kernel) {
  return py::dict(
      "kind"_a = "kernel", "encodings"_a = describe(kernel.encoder),
      "centre"_a = to_array(kernel.metric.centre), "scales"_a = to_array(kernel.metric.scales),
      "mixing"_a = to_array(kernel.metric.mixing), "shape"_a = name_of(kernel.shape),
      "landmarks"_a = to_array(kernel.landmarks), "coefficients"_a = to_array(kernel.coefficients));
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
                  "values"_a = to_array(tree.values).reshape({tree.leaves(), tree.outputs}),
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

py::list describe_terms(const Model& model, bool forests) {
  py::list terms;
  for (const Term& term : model.terms()) {
    if (!forests && std::holds_alternative<Forest>(term)) continue;
    terms.append(std::visit([](const auto& kind) { return describe(kind); }, term));
  }
  return terms;
}

std::vector<Index> leaf_counts(const Model& model) {
  std::vector<Index> counts;
  for (const Term& term : model.terms()) {
    if (const auto* forest = std::get_if<Forest>(&term)) {
      for (const Tree& tree : forest->trees) counts.push_back(tree.leaves());
    }
  }
  return counts;
}

std::vector<double> copy_of(const Array<double>& values) {
  return {view(values).begin(), view(values).end()};
}

ColumnEncoding make_encoding(Index column, ColumnEncoding::Method method,
                             const Array<double>& values, bool flags_missing, double lowest,
                             double highest) {
  return {column, method, flags_missing, copy_of(values), {lowest, highest}};
}

// As a linear term sees them.
Array<double> encode(const Encoder& encoder, const Dataset& data) {
  const Rows rows = data.rows.under(encoder.schema());
  Array<double> features({rows.size(), encoder.features()});
  constexpr Index kTile = 64;
  std::vector<double> coded(kTile * rows.width());
  for (const Range tile : rows.all().split(kTile)) {
    double* out = features.mutable_data() + tile.begin * encoder.features();
    const double* encoded =
        encoder.encode(rows.view(tile, coded.data()), tile.size(), out, Encoder::Infinity::missing);
    if (encoded != out) std::copy_n(encoded, tile.size() * encoder.features(), out);
  }
  return features;
}

Model linear_model(const Schema& schema, Head head, std::vector<double> intercept,
                   const Encoder& encoder, const Array<double>& centre,
                   const Array<double>& coefficients, const std::vector<SlopesFields>& slopes) {
  if (encoder.schema() != schema) fail("the encoder has another schema");
  Linear linear{encoder, std::ssize(intercept), copy_of(centre), copy_of(coefficients), {}};
  for (const auto& [number, category, middle, table, lowest, highest] : slopes) {
    linear.slopes.push_back({number, category, middle, copy_of(table), {lowest, highest}});
  }
  linear.check();
  return {schema, std::move(head), std::move(intercept), std::move(linear)};
}

}  // namespace

void bind_terms(py::module_& module, py::class_<Model>& model) {
  using Method = ColumnEncoding::Method;
  py::enum_<Method>(module, "Method")
      .value("number", Method::number)
      .value("one_hot", Method::one_hot)
      .value("table", Method::table)
      .value("compressed", Method::compressed)
      .value("circle", Method::circle);

  py::class_<ColumnEncoding>(module, "Encoding")
      .def(py::init(&make_encoding), "column"_a, "method"_a, "values"_a, "flags_missing"_a = false,
           "lowest"_a = Bounds{}.lowest, "highest"_a = Bounds{}.highest);

  py::class_<Encoder>(module, "Encoder")
      .def(py::init<Schema, std::vector<ColumnEncoding>>(), "schema"_a, "encodings"_a)
      .def_property_readonly("features", &Encoder::features)
      .def("encode", encode, "data"_a);

  model.def("describe_terms", describe_terms, "forests"_a = true)
      .def("leaf_counts", leaf_counts)
      .def_static("linear", linear_model, "schema"_a, "head"_a, "intercept"_a, "encoder"_a,
                  "centre"_a, "coefficients"_a, "slopes"_a = py::tuple());
}

}  // namespace condex::bindings
