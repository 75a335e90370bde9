// Heavy-tailed columns, such as incomes and populations. No one length scale suits both their
// crowded bulk and their scattered tail, so the kernel sees them on a scale that is linear in the
// bulk and logarithmic beyond it.
#include <algorithm>
#include <cmath>
#include <optional>

#include "kernel/basis/features.hpp"

namespace condex {
namespace {

constexpr Index kMinValues = 10;
constexpr double kNarrowest = 1e-150;  // The metric holds its inverse.
// Of the 99th percentile of the distance from the median, to the median distance. It is 3.8 for a
// normal law, 8.1 for an exponential one and 15 for a standard lognormal one.
constexpr double kHeavyRatio = 8;

double quantile(std::vector<double>& values, double level) {
  const auto at = values.begin() + static_cast<Index>(level * (std::ssize(values) - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

// Values equal to the median are left out, so that a mostly zero column is judged by the rest.
std::optional<Compression> compression_for(std::vector<double> values) {
  const double middle = quantile(values, 0.5);
  std::erase(values, middle);
  if (std::ssize(values) < kMinValues) return std::nullopt;
  for (double& value : values) value = std::abs(value - middle);
  const double width = quantile(values, 0.5);
  if (width < kNarrowest || quantile(values, 0.99) < kHeavyRatio * width) return std::nullopt;
  return Compression{middle, width};
}

}  // namespace

void FeatureSpace::compress_heavy_tails(const Rows& sample) {
  std::vector<ColumnEncoding> columns;
  for (Index j = 0; j < sample.width(); ++j) {
    columns.push_back(encoder_[j]);
    const Index feature = encoder_.features_of(j).begin;
    if (sample.schema()[j].is_category() || std::isinf(spread_[feature])) continue;
    std::vector<double> values(sample.size());
    sample.read_column(j, sample.all(), values.data());
    std::erase_if(values, [](double value) { return std::isnan(value); });
    const auto compression = values.empty() ? std::nullopt : compression_for(values);
    if (!compression) continue;
    double squares = 0;
    for (const double value : values) {
      squares += std::pow(compression->apply(value) / compression->width, 2);
    }
    columns[j].method = ColumnEncoding::Method::compressed;
    columns[j].values = {compression->middle, compression->width};
    centre_[feature] = 0;
    spread_[feature] = compression->width * std::sqrt(squares / static_cast<double>(values.size()));
  }
  encoder_ = Encoder(sample.schema(), std::move(columns));
}

}  // namespace condex
