#include "bindings/checks.hpp"

#include <algorithm>

#include "data/checks.hpp"

namespace condex::bindings {
namespace {

py::list unseen_labels(const Table& table, const Schema& schema) {
  py::list found;
  for (const auto& [column, share, example] : mostly_unseen(table, schema)) {
    found.append(py::make_tuple(column, share, example));
  }
  return found;
}

}  // namespace

void bind_checks(py::module_& module) {
  py::enum_<Form>(module, "Form")
      .value("number", Form::number)
      .value("duration", Form::duration)
      .value("naive_date", Form::naive_date)
      .value("aware_date", Form::aware_date);

  module.def(
      "read_as_seconds",
      [](const Array<double>& numbers) {
        return std::ranges::all_of(view(numbers), reads_as_seconds);
      },
      "numbers"_a);
  module.def(
      "check_form",
      [](const Schema& schema, Index column, Form form) {
        if (column < 0 || column >= schema.width()) fail("there is no column ", column);
        check_form(schema, column, form);
      },
      "schema"_a, "column"_a, "form"_a);
  module.def(
      "check_table",
      [](const Table& table, const Schema& schema, const std::vector<Index>& converted) {
        check_table(table, schema, converted);
      },
      "table"_a, "schema"_a, "converted"_a);
  module.def("checked_columns", checked_columns, "schema"_a);
  module.def("mostly_unseen", unseen_labels, "table"_a, "schema"_a);
}

}  // namespace condex::bindings
