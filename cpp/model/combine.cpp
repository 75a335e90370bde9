#include "model/combine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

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

void add(Forest forest, std::span<const double> weights, std::vector<Term>& sum) {
  std::erase_if(forest.trees, [&](const Tree& tree) { return weights[tree.output] == 0; });
  for (Tree& tree : forest.trees) {
    for (TreeNode& node : tree.nodes) node.value *= weights[tree.output];
  }
  for (Term& term : sum) {
    if (auto* merged = std::get_if<Forest>(&term)) return merged->append(std::move(forest));
  }
  sum.emplace_back(std::move(forest));
}

}  // namespace

Model combine(std::span<const Model> models, std::span<const double> weights, Head head) {
  if (models.empty() || std::ssize(weights) != std::ssize(models) * models.front().outputs()) {
    fail("combining needs at least one model, and a weight for each model and output");
  }
  const Model& first = models.front();
  const Index outputs = first.outputs();
  std::vector<double> intercept(outputs);
  std::vector<Term> terms;
  for (Index m = 0; m < std::ssize(models); ++m) {
    const Model& model = models[m];
    const std::span<const double> own = weights.subspan(m * outputs, outputs);
    if (model.schema() != first.schema() || model.outputs() != outputs) {
      fail("models can be combined only if they have the same columns and outputs");
    }
    if (std::ranges::count(own, 0.0) == outputs) continue;
    for (Index c = 0; c < outputs; ++c) {
      if (!std::isfinite(own[c])) fail("a model's weight is NaN or infinite");
      intercept[c] += own[c] * model.intercept()[c];
    }
    for (const Term& term : model.terms()) {
      std::visit([&](const auto& kind) { add(kind, own, terms); }, term);
    }
  }
  return {first.schema(), std::move(head), std::move(intercept), std::move(terms)};
}

}  // namespace condex
