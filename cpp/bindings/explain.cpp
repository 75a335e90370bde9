#include "explain/explain.hpp"

#include "bindings/bindings.hpp"
#include "data/dataset.hpp"
#include "explain/geometry.hpp"
#include "explain/gradient.hpp"
#include "kernel/posterior.hpp"

namespace condex::bindings {
namespace {

// Rows × (input columns + kExtra) × outputs, which `kFunction` writes.
template <auto kFunction, Index kExtra>
Array<double> by_column(const Model& model, const Table& table,
                        const std::optional<Array<double>>& offsets, int jobs) {
  const Rows rows(table, model.schema());
  if (offsets && offsets->size() != rows.size() * model.outputs()) fail("offset has a wrong size");
  Array<double> result({rows.size(), table.width + kExtra, model.outputs()});
  double* out = result.mutable_data();
  run_native(jobs, py::none(), [&](const Executor& executor) {
    kFunction(model, rows, view(offsets).data(), out, executor);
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

void bind_posterior(py::module_& module) {
  module.def("nearest_landmarks", [](const Model& model, const Dataset& data, int jobs) {
    return to_array(run_native(jobs, py::none(), [&](const Executor& executor) {
      return nearest_landmarks(model, data.rows.under(model.schema()), executor);
    }));
  });
  module.def("squared_norms", [](const Model& model, int jobs) {
    return to_array(run_native(jobs, py::none(), [&](const Executor& executor) {
      return squared_norms(model, executor);
    }));
  });
  py::class_<Posterior>(module, "Posterior")
      .def(py::init(
          [](const Model& model, const Array<double>& precisions, bool has_intercept, int jobs) {
            const Vector given = Vector::Map(precisions.data(), precisions.size());
            return run_native(jobs, py::none(), [&](const Executor& executor) {
              return Posterior(model, given, has_intercept, executor);
            });
          }))
      .def("variances", [](const Posterior& self, const Table& table, int jobs) {
        return to_array(run_native(jobs, py::none(), [&](const Executor& executor) {
          return self.variances(table, executor);
        }));
      });
}

}  // namespace

void bind_explain(py::module_& module) {
  module.def("explain", by_column<explain, 1>, "model"_a, "table"_a, "offsets"_a, "jobs"_a);
  module.def("gradient", by_column<gradient, 0>, "model"_a, "table"_a, "offsets"_a, "jobs"_a);
  bind_posterior(module);
  module.def("kernel_geometry", geometry_of_table, "model"_a, "table"_a, "jobs"_a);
}

}  // namespace condex::bindings
