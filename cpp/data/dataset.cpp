#include "data/dataset.hpp"

#include <algorithm>
#include <utility>

namespace condex {
namespace {

void copy_rows(const Rows& rows, Range block, std::span<const double> source, Index width,
               double fallback, std::vector<double>& out) {
  out.assign(block.size() * width, fallback);
  if (source.empty()) return;
  for (Index i = 0; i < block.size(); ++i) {
    const Index first = rows.position(block.begin + i) * width;
    for (Index c = 0; c < width; ++c) out[i * width + c] = source[first + c];
  }
}

}  // namespace

double Dataset::total_weight() const {
  if (weights.empty()) return team().total(static_cast<double>(size()));
  double sum = 0;
  for (Index i = 0; i < size(); ++i) sum += weight(i);
  return team().total(sum);
}

Dataset Dataset::select(std::vector<Index> indices) const {
  Dataset selected = *this;
  selected.rows = rows.select(std::move(indices));
  return selected;
}

Dataset Dataset::gather(std::vector<Index> numbers) const {
  if (!team().has_others()) return select(std::move(numbers));
  const auto collect = [&](std::span<const double> source, Index width, double fallback) {
    std::vector<double> own;
    std::vector<double> all = rows.collect(numbers, width, [&](Index row, double* out) {
      copy_rows(rows, {row, row + 1}, source, width, fallback, own);
      std::ranges::copy(own, out);
    });
    if (std::ranges::count(all, fallback) == std::ssize(all)) all.clear();
    return all;
  };
  const auto copy = std::make_shared<const Outcomes>(
      Outcomes{collect(targets, loss.targets_per_row(), kMissing), collect(weights, 1, 1),
               collect(offsets, loss.outputs(), 0)});
  return {rows.gather(std::move(numbers)),
          loss,
          copy->targets,
          copy->weights,
          copy->offsets,
          folds,
          copy};
}

std::vector<double> Dataset::weights_of(Range block) const {
  std::vector<double> values;
  copy_rows(rows, block, weights, 1, 1, values);
  return values;
}

std::vector<WeightedValue> Dataset::residuals(Index output, double constant) const {
  std::vector<WeightedValue> values(size());
  for (Index i = 0; i < size(); ++i) values[i] = {residual(i, output) - constant, weight(i)};
  return values;
}

void Dataset::read(Range block, Outcomes& out) const {
  copy_rows(rows, block, targets, loss.targets_per_row(), 0, out.targets);
  copy_rows(rows, block, weights, 1, 1, out.weights);
  copy_rows(rows, block, offsets, loss.outputs(), 0, out.offsets);
}

}  // namespace condex
