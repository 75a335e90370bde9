#include "kernel/scaled_outputs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/statistics.hpp"

namespace condex {
namespace {

double spread_of(const Dataset& data, const Dataset& sample, Index output) {
  const double median = weighted_quantile(sample.residuals(output), 0.5);
  if (data.loss.traits().robust) return robust_scale(sample.residuals(output, median));
  // The sample could miss the few rows that make up a heavy tail's squares.
  double squares = 0;
  for (Index i = 0; i < data.size(); ++i) {
    squares += data.weight(i) * std::pow(data.residual(i, output) - median, 2);
  }
  squares = data.team().total(squares);
  return std::sqrt(squares / data.total_weight());
}

}  // namespace

ScaledOutputs::ScaledOutputs(const Dataset& data, bool chooses_penalty)
    : spreads_(Vector::Ones(data.loss.outputs())) {
  const Objective& loss = data.loss;
  const bool invariant = loss.traits().quadratic ||
                         (loss.traits().robust && loss.traits().width == 0 && chooses_penalty);
  if (loss.outputs() == 1 || !invariant) return;
  constexpr Index kSample = 4096;
  const Dataset sample = data.sample(kSample);
  for (Index c = 0; c < loss.outputs(); ++c) {
    if (const double spread = spread_of(data, sample, c); spread > 0) spreads_[c] = spread;
  }
}

Dataset ScaledOutputs::apply(Dataset data) {
  scale(data.targets);
  scale(data.offsets);
  return data;
}

// Points `values` at a scaled copy. Views of one array share one copy.
void ScaledOutputs::scale(std::span<const double>& values) {
  if (values.empty() || (spreads_.array() == 1).all()) return;
  auto copy = std::ranges::find(copies_, values.data(), &Copy::original);
  if (copy == copies_.end()) {
    const auto matrix =
        Matrix::Map(values.data(), spreads_.size(), std::ssize(values) / spreads_.size());
    copy = copies_.insert(copy, {values.data(), spreads_.cwiseInverse().asDiagonal() * matrix});
  }
  values = values_of(copy->scaled);
}

}  // namespace condex
