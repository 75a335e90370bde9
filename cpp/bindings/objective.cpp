// Objectives, built in or from a Python function.

#include "objective/objective.hpp"

#include <algorithm>

#include "bindings/bindings.hpp"

namespace condex::bindings {
namespace {

// `function` takes the targets and scores as flat arrays, and returns gradients and curvatures.
Objective with_derivatives(const Objective& loss, const py::function& function) {
  return loss.with_derivatives(
      [function](auto targets, auto scores, auto gradients, auto curvatures) {
        const AcquireGil gil;
        const auto [first, second] = py::cast<std::pair<Array<double>, Array<double>>>(
            function(to_array(targets), to_array(scores)));
        if (first.size() != std::ssize(scores) || second.size() != std::ssize(scores)) {
          fail("the custom loss must give one gradient and one Hessian for each score");
        }
        std::ranges::copy(view(first), gradients.begin());
        std::ranges::copy(view(second), curvatures.begin());
      });
}

Index checked_rows(const Objective& loss, const Array<double>& targets,
                   const Array<double>& scores) {
  const Index rows = targets.size() / loss.targets_per_row();
  if (scores.size() != rows * loss.outputs()) {
    fail("scores has ", scores.size(), " values, where ", rows * loss.outputs(), " are needed");
  }
  loss.check_targets(view(targets));
  return rows;
}

Array<double> values(const Objective& loss, const Array<double>& targets,
                     const Array<double>& scores, bool by_output) {
  const Index rows = checked_rows(loss, targets, scores);
  Array<double> losses = by_output ? Array<double>({rows, loss.outputs()}) : Array<double>(rows);
  const auto method = by_output ? &Objective::output_values : &Objective::values;
  (loss.*method)(targets.data(), scores.data(), rows, losses.mutable_data());
  return losses;
}

py::tuple derivatives(const Objective& loss, const Array<double>& targets,
                      const Array<double>& scores) {
  const Index rows = checked_rows(loss, targets, scores);
  Array<double> gradients({rows, loss.outputs()});
  Array<double> curvatures({rows, loss.outputs()});
  loss.derivatives(targets.data(), scores.data(), rows, gradients.mutable_data(),
                   curvatures.mutable_data());
  return py::make_tuple(gradients, curvatures);
}

Objective at_residuals(const Objective& loss, const Array<double>& residuals) {
  if (!loss.traits().needs_width()) return loss;
  std::vector<WeightedValue> entries;
  for (const double residual : view(residuals)) entries.push_back({residual, 1});
  return loss.with_width(loss.width_for(robust_scale(std::move(entries))));
}

}  // namespace

void bind_objective(py::module_& module) {
  py::class_<Objective> objective(module, "Objective");
  objective
      .def_static(
          "regression",
          [](std::string_view name, Index outputs, double quantile, double power, double delta) {
            return Objective::regression(name, outputs, {quantile, power, delta});
          },
          "name"_a, "outputs"_a = 1, "quantile"_a = 0.5, "tweedie_power"_a = 1.5,
          "huber_delta"_a = 0.0)
      .def_static("classification", Objective::classification, "name"_a, "classes"_a)
      .def_static("several_labels", Objective::several_labels, "labels"_a)
      .def_static("named", Objective::named, "name"_a)
      .def_property_readonly("outputs", &Objective::outputs)
      .def_property_readonly("link", &Objective::link)
      .def("with_derivatives", with_derivatives, "function"_a)
      .def("with_width", &Objective::with_width, "width"_a)
      .def("at_residuals", at_residuals, "residuals"_a)
      .def("values", values, "targets"_a, "scores"_a, "by_output"_a = false)
      .def("derivatives", derivatives, "targets"_a, "scores"_a);
  for (const auto& [name, trait] : {std::pair{"classifies", &LossTraits::classifies},
                                    {"quadratic", &LossTraits::quadratic},
                                    {"couples_outputs", &LossTraits::couples_outputs},
                                    {"robust", &LossTraits::robust}}) {
    objective.def_property_readonly(
        name, [flag = trait](const Objective& loss) { return loss.traits().*flag; });
  }
}

}  // namespace condex::bindings
