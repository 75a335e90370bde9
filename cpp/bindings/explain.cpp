#include "explain/explain.hpp"

#include "bindings/bindings.hpp"
#include "explain/geometry.hpp"

namespace condex::bindings {
namespace {

Array<double> explain_table(const Model& model, const Table& table,
                            const std::optional<Array<double>>& offsets, int jobs) {
  const Rows rows(table, model.schema());
  if (offsets && offsets->size() != rows.size() * model.outputs()) fail("offset has a wrong size");
  Array<double> result({rows.size(), table.width + 1, model.outputs()});
  double* out = result.mutable_data();
  run_native(jobs, py::none(), [&](const Executor& executor) {
    explain(model, rows, view(offsets).data(), out, executor);
  });
  return result;
}

py::list geometry_of_table(const Model& model, const Table& table, int jobs) {
  const Rows rows(table, model.schema());
  const auto geometries = run_native(jobs, py::none(), [&](const Executor& executor) {
    return kernel_geometry(model, rows, executor);
  });
  py::list terms;
  for (const auto& [distances, spacings, spreads] : geometries) {
    terms.append(py::make_tuple(to_array(distances), to_array(spacings), to_array(spreads)));
  }
  return terms;
}

}  // namespace

void bind_explain(py::module_& module) {
  module.def("explain", explain_table, "model"_a, "table"_a, "offsets"_a, "jobs"_a);
  module.def("kernel_geometry", geometry_of_table, "model"_a, "table"_a, "jobs"_a);
}

}  // namespace condex::bindings
