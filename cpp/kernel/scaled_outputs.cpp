#include "kernel/scaled_outputs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/random.hpp"
#include "base/statistics.hpp"

namespace condex {
namespace {

double spread_of(const Dataset& sample, Index output) {
  std::vector<WeightedValue> values(sample.size());
  for (Index i = 0; i < sample.size(); ++i) {
    const Index at = sample.rows.position(i) * sample.loss.outputs() + output;
    values[i] = {sample.targets[at] - (sample.offsets.empty() ? 0 : sample.offsets[at]),
                 sample.weight(i)};
  }
  const double median = weighted_quantile(values, 0.5);
  for (WeightedValue& entry : values) entry.value -= median;
  double squares = 0;
  for (const WeightedValue& entry : values) squares += entry.weight * entry.value * entry.value;
  const double spread = sample.loss.robust() ? robust_scale(std::move(values))
                                             : std::sqrt(squares / sample.total_weight());
  return spread > 0 ? spread : 1;
}

}  // namespace

ScaledOutputs::ScaledOutputs(const Dataset& data, bool chooses_penalty, bool shared_units)
    : spreads_(Vector::Ones(data.loss.outputs())) {
  const Loss& loss = data.loss;
  const bool invariant = loss.kind() == LossKind::squared_error ||
                         (loss.robust() && loss.width() == 0 && chooses_penalty);
  if (loss.outputs() == 1 || !invariant || shared_units) return;
  constexpr Index kSample = 4096;
  // A sample could miss the few rows that make up a heavy tail's squares.
  const Dataset sample = loss.robust() ? data.select(Random(0).sample(data.size(), kSample)) : data;
  for (Index c = 0; c < loss.outputs(); ++c) spreads_[c] = spread_of(sample, c);
}

Dataset ScaledOutputs::apply(Dataset data) {
  scale(data.targets);
  scale(data.offsets);
  return data;
}

std::vector<Split> ScaledOutputs::apply(std::span<const Split> splits) {
  std::vector<Split> scaled;
  scaled.reserve(splits.size());
  for (const Split& split : splits) scaled.push_back({apply(split.train), apply(split.held_out)});
  return scaled;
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
