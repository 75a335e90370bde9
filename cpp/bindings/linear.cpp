// The linear learner. Its plain structs cross as the tuples of condex/_fit/effects.py.

#include <iterator>
#include <tuple>

#include "bindings/matrices.hpp"
#include "linear/learner.hpp"

namespace condex::bindings {
namespace {

using RampFields = std::tuple<Index, double, double, double, double>;
using SummandFields = std::pair<std::optional<RampFields>, double>;
using EffectFields = std::tuple<std::vector<SummandFields>, std::optional<Index>, Index>;
using GroupFields = std::pair<std::optional<Index>, std::vector<EffectFields>>;

linear::Summand to_summand(const SummandFields& fields) {
  if (!fields.first) return {std::nullopt, fields.second};
  const auto& [column, lowest, highest, centre, scale] = *fields.first;
  return {linear::Ramp{column, lowest, highest, centre, scale}, fields.second};
}

linear::Group to_group(const GroupFields& fields) {
  linear::Group group{fields.first, {}};
  for (const auto& [sum, by, prior] : fields.second) {
    linear::Effect& effect = group.effects.emplace_back(linear::Effect{{}, by, prior});
    std::ranges::transform(sum, std::back_inserter(effect.sum), to_summand);
  }
  return group;
}

py::tuple fit_linear(const Dataset& data, const std::vector<GroupFields>& group_fields,
                     const std::vector<std::tuple<double, bool, bool>>& prior_fields, int jobs) {
  std::vector<linear::Group> groups(group_fields.size());
  std::ranges::transform(group_fields, groups.begin(), to_group);
  std::vector<linear::Prior> priors;
  priors.reserve(prior_fields.size());
  for (const auto& [variance, learnt, by_level] : prior_fields) {
    priors.push_back({variance, learnt, by_level});
  }
  const linear::Solution solution = run_native(jobs, py::none(), [&](const Executor& executor) {
    return linear::fit(data, std::move(groups), priors, executor);
  });
  return py::make_tuple(to_array(solution.intercept),
                        from_matrix(solution.coefficients.transpose()));
}

}  // namespace

void bind_linear(py::module_& module) {
  module.def("fit_linear", fit_linear, "data"_a, "groups"_a, "priors"_a, "jobs"_a);
}

}  // namespace condex::bindings
