#include <array>

#include "bindings/matrices.hpp"
#include "data/infer_schema.hpp"
#include "kernel/learner.hpp"

namespace condex::bindings {
namespace {

py::tuple to_tuple(const NormalEquations& equations) {
  return py::make_tuple(from_matrix(equations.gram), from_matrix(equations.gradient));
}

py::dict history_of(const KernelFit& fit) {
  py::dict columns;
  const auto add = [&]<class T>(const char* name, T NewtonIteration::* field) {
    std::vector<T> values;
    values.reserve(fit.summary.history.size());
    for (const NewtonIteration& iteration : fit.summary.history) values.push_back(iteration.*field);
    columns[name] = to_array(values);
  };
  add("objective", &NewtonIteration::objective);
  add("residual", &NewtonIteration::residual);
  add("prediction_change", &NewtonIteration::prediction_change);
  add("damping", &NewtonIteration::damping);
  add("jitter", &NewtonIteration::jitter);
  add("step_length", &NewtonIteration::step_length);
  add("hessian_products", &NewtonIteration::products);
  return columns;
}

void bind_options(py::module_& module) {
  py::enum_<KernelShape>(module, "KernelShape")
      .value("matern12", KernelShape::matern12)
      .value("matern32", KernelShape::matern32)
      .value("matern52", KernelShape::matern52)
      .value("rbf", KernelShape::rbf);
  py::enum_<Precision>(module, "Precision")
      .value("float32", Precision::float32)
      .value("float64", Precision::float64);

  const py::class_<KernelChoices> opaque(module, "KernelChoices");

  py::class_<DesignOptions>(module, "DesignOptions")
      .def(py::init())
      .def(
          "copy", [](const DesignOptions& options) { return options; }, py::keep_alive<0, 1>())
      .def_readwrite("shape", &DesignOptions::shape)
      .def_readwrite("n_landmarks", &DesignOptions::n_landmarks)
      .def_readwrite("max_landmarks", &DesignOptions::max_landmarks)
      .def_readwrite("max_coordinates", &DesignOptions::max_coordinates)
      .def_readwrite("stands_in", &DesignOptions::stands_in)
      .def_readwrite("standardize", &DesignOptions::standardize)
      .def_readwrite("ignores_drift", &DesignOptions::ignores_drift)
      .def("use_method", [](DesignOptions& options,
                            std::string_view name) { options.method = landmark_method(name); })
      .def(
          "use_landmarks",
          [](DesignOptions& options, const Table& table, const Schema& schema) {
            options.landmarks = Rows(table, schema);
          },
          py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("use_median_scale",
           [](DesignOptions& options) { options.scale_rule = ScaleRule::median; })
      .def("use_length_scales", [](DesignOptions& options, std::vector<double> scales) {
        options.scale_rule = ScaleRule::given;
        options.length_scales = std::move(scales);
      });

  const NewtonOptions usual;
  py::class_<NewtonOptions>(module, "NewtonOptions")
      .def(py::init<bool, bool, double, double, Index, std::optional<Precision>, std::uint64_t>(),
           "classic"_a = usual.classic, "fit_intercept"_a = usual.fit_intercept,
           "tol"_a = usual.tol, "prediction_tol"_a = usual.prediction_tol,
           "max_iter"_a = usual.max_iter, "precision"_a = usual.precision, "seed"_a = usual.seed);
}

void bind_normal_equations(py::module_& module) {
  module.def("batch_contents", [](const Dataset& data, int jobs) {
    const Matrix ranges = run_native(
        jobs, py::none(), [&](const Executor& executor) { return column_ranges(data, executor); });
    return py::make_tuple(from_matrix(ranges),
                          infer_schema(data.rows.origin(), {}, data.rows.schema().categories()));
  });
  module.def("normal_equations", [](const Model& model, const Dataset& data, int jobs) {
    return to_tuple(run_native(jobs, py::none(), [&](const Executor& executor) {
      return normal_equations(model, data, executor);
    }));
  });
  module.def("solve_normal_equations",
             [](const Model& model, const Array<double>& gram, const Array<double>& gradient,
                double penalty, bool fit_intercept, std::optional<Precision> precision,
                const Dataset& probed, int jobs) {
               NormalEquations equations{to_matrix(gram), to_matrix(gradient)};
               const Model solved = run_native(jobs, py::none(), [&](const Executor& executor) {
                 return solve_normal_equations(
                     model, equations, {penalty, fit_intercept, precision}, probed, executor);
               });
               return py::make_tuple(solved, expansion_of(solved), from_matrix(equations.gradient));
             });
}

}  // namespace

void bind_kernel(py::module_& module) {
  bind_options(module);
  bind_normal_equations(module);

  py::class_<Mahalanobis>(module, "Mahalanobis")
      .def_property_readonly("centre", [](const Mahalanobis& m) { return to_array(m.centre); })
      .def_property_readonly("scales", [](const Mahalanobis& m) { return to_array(m.scales); })
      .def_property_readonly("mixing", [](const Mahalanobis& m) { return to_array(m.mixing); });

  py::class_<KernelExpansion>(module, "KernelExpansion")
      .def_readonly("metric", &KernelExpansion::metric)
      .def_readonly("shape", &KernelExpansion::shape)
      .def_readonly("precision", &KernelExpansion::precision)
      .def("decompress",
           [](const KernelExpansion& e, const Array<double>& features) {
             Array<double> copy = to_array(view(features));
             const Index size = e.encoder.features();
             for (Index at = 0; at + size <= copy.size(); at += size) {
               e.encoder.decompress(copy.mutable_data() + at);
             }
             return copy;
           })
      .def_property_readonly("landmark_rows",
                             [](const KernelExpansion& e) { return to_array(e.landmark_rows); })
      .def_property_readonly("landmarks",
                             [](const KernelExpansion& e) {
                               return to_array(e.landmarks).reshape({e.size(), e.metric.dims()});
                             })
      .def_property_readonly("coefficients", [](const KernelExpansion& e) {
        return to_array(e.coefficients).reshape({e.outputs(), e.size()});
      });

  py::class_<KernelFit>(module, "KernelFit")
      .def_property_readonly("model", [](const KernelFit& fit) { return fit.model; })
      .def_property_readonly("expansion",
                             [](const KernelFit& fit) { return expansion_of(fit.model); })
      .def_property_readonly("equations",
                             [](const KernelFit& fit) { return to_tuple(fit.equations); })
      .def_readonly("penalty", &KernelFit::penalty)
      .def_readonly("choices", &KernelFit::choices)
      .def_readonly("direct", &KernelFit::direct)
      .def_readonly("start_residual", &KernelFit::start_residual)
      .def_property_readonly("scores", [](const KernelFit& fit) { return from_matrix(fit.scores); })
      .def_property_readonly("history", history_of)
      .def_property_readonly("stop_reason", [](const KernelFit& fit) {
        constexpr std::array kNames{"converged", "max_iter", "callback"};
        return kNames.at(static_cast<std::size_t>(fit.summary.stop_reason));
      });

  // `kernel` is a condex._fit.kernel.Kernel.
  module.def(
      "fit_kernel",
      [](const Dataset& data, std::vector<Split> judges, std::vector<Split> teachers, bool random,
         const Head& head, py::handle kernel, int jobs, py::handle callback) {
        const auto flag = [&](const char* name) { return kernel.attr(name).cast<bool>(); };
        const KernelOptions options{kernel.attr("design").cast<DesignOptions>(),
                                    kernel.attr("newton").cast<NewtonOptions>(),
                                    kernel.attr("penalty").cast<std::optional<double>>(),
                                    kernel.attr("earlier").cast<std::optional<KernelChoices>>(),
                                    flag("keeps_scores"),
                                    flag("keeps_equations")};
        return run_native(jobs, callback, [&](const Executor& executor) {
          return fit_kernel(data, {std::move(judges), std::move(teachers), random}, head, options,
                            executor);
        });
      },
      "data"_a, "judges"_a, "teachers"_a, "random"_a, "head"_a, "kernel"_a, "jobs"_a, "callback"_a);
}

}  // namespace condex::bindings
