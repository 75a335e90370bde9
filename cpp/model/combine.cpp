#include "model/combine.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <utility>

#include "model/renumber.hpp"

namespace condex {
namespace {

bool have_same_basis(const KernelExpansion& a, const KernelExpansion& b) {
  return a.shape == b.shape && a.polynomial == b.polynomial && a.precision == b.precision &&
         a.metric == b.metric && a.landmarks == b.landmarks && a.encoder == b.encoder;
}

void add(KernelExpansion kernel, std::span<const double> weights, std::vector<Term>& sum) {
  const Index count = std::ssize(kernel.coefficients);
  const Index size = kernel.size();
  for (Index j = 0; j < count; ++j) kernel.coefficients[j] *= weights[j / size];
  for (Term& term : sum) {
    auto* same = std::get_if<KernelExpansion>(&term);
    if (same == nullptr || !have_same_basis(*same, kernel)) continue;
    for (Index j = 0; j < count; ++j) same->coefficients[j] += kernel.coefficients[j];
    return;
  }
  sum.emplace_back(std::move(kernel));
}

// `values` has rows with a number for each weight.
void scale(std::span<double> values, std::span<const double> weights) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= weights[i % weights.size()];
}

void add(Forest forest, std::span<const double> weights, std::vector<Term>& sum) {
  const auto weights_of = [&](const Tree& tree) {
    return weights.subspan(tree.output, tree.outputs);
  };
  std::erase_if(forest.trees, [&](const Tree& tree) {
    return std::ranges::count(weights_of(tree), 0.0) == tree.outputs;
  });
  for (Tree& tree : forest.trees) scale(tree.values, weights_of(tree));
  for (Term& term : sum) {
    if (auto* merged = std::get_if<Forest>(&term)) return merged->append(std::move(forest));
  }
  sum.emplace_back(std::move(forest));
}

void add(Linear linear, std::span<const double> weights, std::vector<Term>& sum) {
  scale(linear.coefficients, weights);
  for (Slopes& slopes : linear.slopes) scale(slopes.table, weights);
  for (Term& term : sum) {
    auto* same = std::get_if<Linear>(&term);
    if (same == nullptr || same->centre != linear.centre || same->encoder != linear.encoder)
      continue;
    std::ranges::transform(same->coefficients, linear.coefficients, same->coefficients.begin(),
                           std::plus<>{});
    std::ranges::move(linear.slopes, std::back_inserter(same->slopes));
    return;
  }
  sum.emplace_back(std::move(linear));
}

}  // namespace

Model combine(std::span<const Model> models, std::span<const double> weights, Head head) {
  if (models.empty() || std::ssize(weights) != std::ssize(models) * models.front().outputs()) {
    fail("combining needs at least one model, and a weight for each model and output");
  }
  const Model& first = models.front();
  const Index outputs = first.outputs();
  const auto weights_of = [&](Index m) { return weights.subspan(m * outputs, outputs); };
  std::vector<double> intercept(outputs);
  Schema schema = first.schema().without_derived();
  // For each model that counts, where its columns are in the sum's coded row.
  std::vector<std::pair<Index, std::vector<Index>>> counted;
  for (Index m = 0; m < std::ssize(models); ++m) {
    const Model& model = models[m];
    const std::span<const double> own = weights_of(m);
    if (!model.schema().has_same_inputs(schema) || model.outputs() != outputs) {
      fail("models can be combined only if they have the same columns and outputs");
    }
    if (std::ranges::count(own, 0.0) == outputs) continue;
    for (Index c = 0; c < outputs; ++c) {
      if (!std::isfinite(own[c])) fail("a model's weight is NaN or infinite");
      intercept[c] += own[c] * model.intercept()[c];
    }
    counted.emplace_back(m, add_used_features(model, schema));
  }
  std::vector<Term> terms;
  for (const auto& [m, positions] : counted) {
    const std::span<const double> own = weights_of(m);
    for (const Term& term : models[m].terms()) {
      std::visit([&](auto kind) { add(std::move(kind), own, terms); },
                 renumbered(term, positions, schema));
    }
  }
  return {std::move(schema), std::move(head), std::move(intercept), std::move(terms)};
}

}  // namespace condex
