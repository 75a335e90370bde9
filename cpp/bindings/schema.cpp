// Schemas, their derived features, and the coded values that they give.

#include <map>

#include "bindings/bindings.hpp"
#include "data/dataset.hpp"
#include "data/infer_schema.hpp"

namespace condex::bindings {
namespace {

Index checked(const Schema& schema, Index column) {
  if (column < 0 || column >= schema.coded_width()) fail("there is no column ", column);
  return column;
}

Schema with_columns(const Schema& schema, const std::map<Index, Column>& changes) {
  std::vector<Column> columns(schema.columns().begin(), schema.columns().end());
  for (const auto& [j, column] : changes) columns.at(j) = column;
  Schema changed(std::move(columns), schema.named(), schema.reading());
  for (const DerivedFeature& feature : schema.derived()) changed.add(feature);
  return changed;
}

Schema with_exposure(const Schema& schema, Index position) {
  Column column = schema[checked(schema, position)];
  column.role = ColumnRole::exposure;
  return with_columns(schema, {{position, column}});
}

Schema with_features(Schema schema, const std::vector<DerivedFeature>& features) {
  for (const DerivedFeature& feature : features) schema.add(feature);
  return schema;
}

std::vector<Index> dates_of(const Schema& schema) {
  std::vector<Index> dates;
  for (Index j = 0; j < schema.width(); ++j) {
    if (schema[j].kind == ColumnKind::date) dates.push_back(j);
  }
  return dates;
}

Index position_of(const Schema& schema, const DerivedFeature& feature) {
  const auto found = std::ranges::find(schema.derived(), feature);
  if (found == schema.derived().end()) fail("the schema does not derive this feature");
  return schema.width() + (found - schema.derived().begin());
}

Array<double> coded_rows(const Dataset& data, bool derived) {
  const Rows& rows = data.rows;
  const Index width = derived ? rows.width() : rows.schema().width();
  Array<double> values({rows.size(), width});
  if (derived) {
    rows.read(rows.all(), values.mutable_data());
  } else {
    rows.read_inputs(rows.all(), values.mutable_data(), width);
  }
  return values;
}

// Columns × rows. A tile of rows stays in the cache from one column to the next.
Array<double> coded_columns(const Dataset& data, const std::vector<Index>& columns) {
  constexpr Index kTileRows = 128;
  Array<double> values({std::ssize(columns), data.size()});
  double* out = values.mutable_data();
  for (const Range tile : data.rows.all().split(kTileRows)) {
    for (Index k = 0; k < std::ssize(columns); ++k) {
      data.rows.read_column(checked(data.rows.schema(), columns[k]), tile,
                            out + k * data.size() + tile.begin);
    }
  }
  return values;
}

Array<double> exposures(const Table& table, const Schema& schema) {
  if (!schema.exposure()) fail("no column is the exposure");
  const Rows rows(table, schema);
  Array<double> values(rows.size());
  rows.read_exposures(rows.all(), values.mutable_data());
  return values;
}

void bind_column(py::module_& module) {
  py::enum_<ColumnKind>(module, "ColumnKind")
      .value("number", ColumnKind::number)
      .value("category", ColumnKind::category)
      .value("ordered", ColumnKind::ordered)
      .value("date", ColumnKind::date)
      .value("duration", ColumnKind::duration);

  py::class_<Zone>(module, "Zone")
      .def(py::init<std::string, std::vector<double>, std::vector<double>>(), "name"_a = "",
           "transitions"_a = std::vector<double>(), "offsets"_a = Zone{}.offsets)
      .def_readonly("name", &Zone::name)
      .def_readonly("transitions", &Zone::transitions)
      .def_readonly("offsets", &Zone::offsets);

  py::class_<Column>(module, "Column")
      .def(py::init<std::string, ColumnKind, Labels, Zone, bool>(), "name"_a, "kind"_a,
           "levels"_a = Labels(), "zone"_a = Zone{}, "had_missing"_a = true)
      .def_readwrite("name", &Column::name)
      .def_readwrite("kind", &Column::kind)
      .def_readwrite("levels", &Column::levels)
      .def_readwrite("zone", &Column::zone)
      .def_readwrite("had_missing", &Column::had_missing)
      .def_readwrite("trusts_numbers", &Column::trusts_numbers);
}

void bind_feature(py::module_& module) {
  py::enum_<Operation> operations(module, "Operation");
  for (int number = 0; number <= static_cast<int>(Operation::last); ++number) {
    const auto operation = static_cast<Operation>(number);
    operations.value(name_of(operation), operation);
  }

  py::class_<DerivedFeature>(module, "Feature")
      .def(py::init<Operation, Index, Index, std::vector<double>, bool>(), "operation"_a, "first"_a,
           "second"_a = DerivedFeature::kNone, "values"_a = std::vector<double>(),
           "as_levels"_a = false)
      .def_readonly("operation", &DerivedFeature::operation)
      .def_readonly("first", &DerivedFeature::first)
      .def_readonly("second", &DerivedFeature::second)
      .def_readonly("as_levels", &DerivedFeature::as_levels)
      .def_property_readonly("values", [](const DerivedFeature& f) { return to_array(f.values); });
}

}  // namespace

void bind_schema(py::module_& module) {
  bind_column(module);
  bind_feature(module);

  py::class_<Schema>(module, "Schema")
      .def(py::init([](const Table& table, std::vector<std::string> names,
                       const std::vector<Index>& categorical) {
             return infer_schema(table, std::move(names), categorical);
           }),
           "table"_a, "names"_a, "categorical"_a)
      .def_property_readonly("width", &Schema::width)
      .def_property_readonly("coded_width", &Schema::coded_width)
      .def_property_readonly("strict", &Schema::strict)
      .def_property_readonly("exposure", &Schema::exposure)
      .def_property_readonly("dates", dates_of)
      .def_property_readonly("names",
                             [](const Schema& schema) -> py::object {
                               if (!schema.named()) return py::none();
                               py::list names;
                               for (const Column& c : schema.columns()) names.append(c.name);
                               return names;
                             })
      .def_property_readonly("levels",
                             [](const Schema& schema) {
                               std::map<Index, Labels> levels;
                               for (const Index j : schema.categories())
                                 levels[j] = schema[j].levels;
                               return levels;
                             })
      .def_property_readonly("kinds",
                             [](const Schema& schema) {
                               std::vector<ColumnKind> kinds(schema.coded_width());
                               for (Index j = 0; j < std::ssize(kinds); ++j)
                                 kinds[j] = schema[j].kind;
                               return kinds;
                             })
      .def_property_readonly("features",
                             [](const Schema& schema) {
                               return std::vector(schema.derived().begin(), schema.derived().end());
                             })
      .def("column", [](const Schema& schema, Index j) { return schema[checked(schema, j)]; })
      .def("describe",
           [](const Schema& schema, Index j) { return schema.describe(checked(schema, j)); })
      .def("sources",
           [](const Schema& schema, Index j) { return schema.sources(checked(schema, j)); })
      .def("position", position_of, "feature"_a)
      .def("with_columns", with_columns, "changes"_a)
      .def("with_exposure", with_exposure, "column"_a)
      .def("with_features", with_features, "features"_a)
      .def("without_features", &Schema::without_derived);

  module.attr("farthest_date") = kFarthestDate;
  module.def("coded_rows", coded_rows, "data"_a, "derived"_a = false);
  module.def("coded_columns", coded_columns, "data"_a, "columns"_a);
  module.def("exposures", exposures, "table"_a, "schema"_a);
}

}  // namespace condex::bindings
