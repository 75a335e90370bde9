#include "model/combine.hpp"

#include <cmath>
#include <utility>

namespace condex {

Model combine(std::span<const Model> models, std::span<const double> weights, Head head) {
  if (models.empty() || models.size() != weights.size()) {
    fail("combining needs at least one model, and one weight for each");
  }
  const Model& first = models.front();
  std::vector<double> intercept(first.outputs());
  Model::Terms terms;
  for (std::size_t m = 0; m < models.size(); ++m) {
    const Model& model = models[m];
    const double weight = weights[m];
    if (model.schema() != first.schema() || model.outputs() != first.outputs()) {
      fail("models can be combined only if they have the same columns and outputs");
    }
    if (!std::isfinite(weight)) fail("a model's weight is NaN or infinite");
    if (weight == 0) continue;
    for (Index c = 0; c < model.outputs(); ++c) intercept[c] += weight * model.intercept()[c];
    for (const auto& term : model.terms()) {
      terms.push_back(weight == 1 ? term : term->scaled(weight));
    }
  }
  return {first.schema(), std::move(head), std::move(intercept), std::move(terms)};
}

}  // namespace condex
