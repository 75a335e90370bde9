#include "serving/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <tuple>

#include "bindings/bindings.hpp"
#include "data/dataset.hpp"
#include "explain/holes.hpp"
#include "explain/region.hpp"
#include "linalg/cholesky.hpp"
#include "serving/row_distribution.hpp"

namespace condex::bindings {
namespace {

using Doubles = Array<double>;
using Offsets = std::optional<Doubles>;

// Runs `ask(asked)` on some rows of a table. The offsets are those of the whole table.
void ask_about(const Model& model, const Table& table, Range range, const Offsets& offsets,
               int jobs, const auto& ask) {
  if (offsets && offsets->size() != table.rows) fail("offset has a wrong size");
  const Rows all(table, model.schema());
  const Rows rows = range.size() == table.rows ? all : all.part(range);
  const double* own = offsets ? offsets->data() + range.begin : nullptr;
  run_native(jobs, py::none(),
             [&](const Executor& executor) { ask(Asked{model, rows, own, executor}); });
}

// `arguments` has a row for each row of the table, or one for all.
template <void (*kQuestion)(const Asked&, Arguments, double*)>
Doubles answers(const Model& model, const Table& table, const Offsets& offsets,
                const Doubles& arguments, int jobs) {
  const Arguments given{view(arguments), arguments.shape(1)};
  Doubles result({table.rows, given.count});
  double* out = result.mutable_data();
  ask_about(model, table, {0, table.rows}, offsets, jobs,
            [&](const Asked& asked) { kQuestion(asked, given, out); });
  return result;
}

Doubles row_draws(const Model& model, const Table& table, const Offsets& offsets,
                  const Doubles& uniforms, const Doubles& normals, int jobs) {
  const Arguments given{view(uniforms), uniforms.shape(1)};
  Doubles result({table.rows, given.count});
  double* out = result.mutable_data();
  ask_about(model, table, {0, table.rows}, offsets, jobs,
            [&](const Asked& asked) { draws(asked, given, view(normals), out); });
  return result;
}

Doubles row_intervals(const Model& model, const Table& table, const Offsets& offsets,
                      double coverage, int jobs) {
  Doubles result({table.rows, Index{2}});
  double* out = result.mutable_data();
  ask_about(model, table, {0, table.rows}, offsets, jobs,
            [&](const Asked& asked) { intervals(asked, coverage, out); });
  return result;
}

// Values and weights, each rows × nodes.
Doubles row_quadratures(const Model& model, const Table& table, const Offsets& offsets, Index begin,
                        Index end, int jobs) {
  if (begin < 0 || end < begin || end > table.rows) fail("the rows are outside the table");
  const Index nodes = quadrature_nodes(model);
  Doubles result({Index{2}, end - begin, nodes});
  double* out = result.mutable_data();
  ask_about(model, table, {begin, end}, offsets, jobs,
            [&](const Asked& asked) { quadratures(asked, out, out + (end - begin) * nodes); });
  return result;
}

// `width` values for each row, which `write(i, distribution, out)` gives.
Doubles for_members(const Family& family, const Doubles& means, const Doubles& exposures,
                    const Doubles& targets, const Doubles& parameters, Index width, int jobs,
                    const auto& write) {
  constexpr Index kBlock = 256;
  constexpr double kNanosecondsPerRow = 200;
  check(family);
  const Index rows = means.size();
  if (exposures.size() != rows || targets.size() != rows ||
      parameters.size() != rows * family.parameters()) {
    fail("the parts of the distributions differ in size");
  }
  Doubles result = width == 1 ? Doubles(rows) : Doubles({rows, width});
  double* out = result.mutable_data();
  run_native(jobs, py::none(), [&](const Executor& executor) {
    executor.sized_for(kNanosecondsPerRow * static_cast<double>(rows))
        .for_blocks({0, rows}, kBlock, [&](Range block, int) {
          for (Index i = block.begin; i < block.end; ++i) {
            const RowDistribution member(family, {means.data()[i], exposures.data()[i], 0},
                                         parameters.data() + i * family.parameters());
            write(i, member, out + i * width);
          }
        });
  });
  return result;
}

Doubles log_likelihoods(const Family& family, const Doubles& means, const Doubles& exposures,
                        const Doubles& targets, const Array<bool>& events,
                        const Doubles& parameters, int jobs) {
  if (events.size() != targets.size()) fail("each target needs an event");
  return for_members(family, means, exposures, targets, parameters, 1, jobs,
                     [&](Index i, const RowDistribution& member, double* out) {
                       const double y = targets.data()[i];
                       *out = events.data()[i] ? member.log_density(y)
                                               : std::log(std::max(member.survival(y), 1e-300));
                     });
}

// P(Y < y) and P(Y ≤ y).
Doubles levels(const Family& family, const Doubles& means, const Doubles& exposures,
               const Doubles& targets, const Doubles& parameters, int jobs) {
  return for_members(family, means, exposures, targets, parameters, 2, jobs,
                     [&](Index i, const RowDistribution& member, double* out) {
                       out[0] = member.below(targets.data()[i]);
                       out[1] = member.cdf(targets.data()[i]);
                     });
}

Doubles latent_rates(const Family& family, const Doubles& means, const Doubles& exposures) {
  if (exposures.size() != means.size()) fail("each mean needs an exposure");
  Doubles result(means.size());
  std::ranges::transform(view(means), view(exposures), result.mutable_data(),
                         [&](double m, double e) { return latent_rate(family, m, e); });
  return result;
}

// Solves (T Tᵀ + diag(precisions)) step = gradient, where T is coefficients × rows. Also gives the
// degrees of freedom. NumPy's products would depend on its library's threads.
py::tuple outer_product_step(const Doubles& terms, const Doubles& precisions,
                             const Doubles& gradient, int jobs) {
  const Index size = precisions.size();
  if (terms.ndim() != 2 || terms.shape(0) != size || gradient.size() != size) {
    fail("each coefficient needs terms, a precision and a slope");
  }
  const auto rows = Matrix::Map(terms.data(), terms.shape(1), size);
  const auto prior = Vector::Map(precisions.data(), size);
  const auto [step, shrinkage] = run_native(jobs, py::none(), [&](const Executor& executor) {
    const Matrix information = multiply(rows, rows, executor, Transposed::left);
    Cholesky cholesky;
    cholesky.factor([&](Matrix& out) { out = information + Matrix(prior.asDiagonal()); }, executor);
    return std::pair(Vector(cholesky.solve(Vector::Map(gradient.data(), size), executor)),
                     cholesky.inverse(executor).diagonal().dot(prior));
  });
  return py::make_tuple(to_array(step), static_cast<double>(size) - shrinkage);
}

// The holes and the region are found in `data`, which are the mean's training rows.
Model with_distribution(const Model& mean, const Dataset& data, const Family& family,
                        std::vector<Model> signals,
                        const std::vector<std::tuple<Index, double, double>>& ramps,
                        const Doubles& coefficients,
                        const std::optional<std::tuple<Index, double, double>>& horizon,
                        const Doubles& calibration, int jobs) {
  const auto copy = [](const Doubles& array) {
    return std::vector(array.data(), array.data() + array.size());
  };
  MixtureLaw law{family, std::move(signals), {}, copy(coefficients), {}, {}, {}};
  for (const auto& [input, low, high] : ramps) law.ramps.push_back({input, low, high});
  std::optional<Index> time;
  if (horizon) {
    const auto& [column, last, unit] = *horizon;
    law.horizon = {column, last, unit};
    time = column;
  }
  if (mean.outputs() != 1) fail("a distribution has one output");
  run_native(jobs, py::none(), [&](const Executor& executor) {
    const Rows rows = data.rows.under(mean.schema());
    law.holes = find_holes(mean, rows, time, executor);
    law.region = find_region(rows, law.holes);
  });
  return mean.with_distribution(std::make_shared<Distribution>(std::move(law), copy(calibration)));
}

void bind_family(py::module_& module) {
  py::enum_<Domain>(module, "Domain")
      .value("real", Domain::real)
      .value("positive", Domain::positive)
      .value("share", Domain::share);
  py::class_<Support>(module, "Support")
      .def(py::init<Domain, bool, bool, bool, bool>(), "domain"_a, "negated"_a, "whole"_a,
           "has_zero"_a, "has_one"_a)
      .def_readonly("domain", &Support::domain)
      .def_readonly("negated", &Support::negated)
      .def_readonly("whole", &Support::whole)
      .def_readonly("has_zero", &Support::has_zero)
      .def_readonly("has_one", &Support::has_one);
  py::class_<Family> family(module, "Family");
  family.attr("max_components") = Family::kMaxComponents;
  family
      .def(py::init([](Support support, bool accumulates) {
             return Family{support, 1, accumulates, -kInfinity, kInfinity};
           }),
           "support"_a, "accumulates"_a)
      .def("copy", [](const Family& self) { return self; })
      .def_readonly("support", &Family::support)
      .def_readwrite("components", &Family::components)
      .def_readwrite("min_rate", &Family::min_rate)
      .def_readwrite("max_rate", &Family::max_rate)
      .def_readwrite("min_width", &Family::min_width)
      .def_readwrite("guard_weight", &Family::guard_weight)
      .def_readwrite("guard_width", &Family::guard_width)
      .def("latent_rates", latent_rates)
      .def("log_likelihoods", log_likelihoods)
      .def("levels", levels);
}

}  // namespace

void bind_distribution(py::module_& module) {
  bind_family(module);
  module.def("outer_product_step", outer_product_step);
  module.def("with_distribution", with_distribution);
  module.def("row_quantiles", answers<quantiles>);
  module.def("row_cdfs", answers<cdfs>);
  module.def("row_log_densities", answers<log_densities>);
  module.def("row_draws", row_draws);
  module.def("row_intervals", row_intervals);
  module.def("row_quadratures", row_quadratures);
}

}  // namespace condex::bindings
