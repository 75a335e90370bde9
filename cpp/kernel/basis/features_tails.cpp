// What a kernel makes of the ends of a column.
//
// No one length scale suits both the crowded bulk and the scattered tail of incomes or populations,
// so the kernel sees those on a scale that is linear in the bulk and logarithmic beyond it. Nor
// does one suit both real values and a code such as -999, so that counts as missing. And a kernel
// model forgets every column once one is far outside the data, so each is clamped.
#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "kernel/basis/features.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;

constexpr Index kMinValues = 10;
constexpr double kNarrowest = 1e-150;  // The metric holds its inverse.
// Of the 99th percentile of the distance from the median, to the median distance. It is 3.8 for a
// normal law, 8.1 for an exponential one and 15 for a standard lognormal one.
constexpr double kHeavyRatio = 8;
// A sentinel lies this many times the range of the other values away from them.
constexpr double kSentinelGap = 2;
// Each bound lies as far beyond the extreme value as that lies beyond this many others. A new row
// of the same law then passes it at most about an eighth as often as it passes the extreme, while a
// row number or a date stops almost at once.
constexpr Index kMarginValues = 8;

// In increasing order, without those that count as missing.
std::vector<double> sorted_values(const Rows& sample, const ColumnEncoding& encoding) {
  std::vector<double> values(sample.size());
  sample.read_column(encoding.column, sample.all(), values.data());
  std::erase_if(values, [&](double x) { return std::isnan(x) || x == encoding.sentinel; });
  std::ranges::sort(values);
  return values;
}

double quantile(std::vector<double>& values, double level) {
  const auto at = values.begin() + static_cast<Index>(level * (std::ssize(values) - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

// Values equal to the median are left out, so that a mostly zero column is judged by the rest.
std::optional<Compression> compression_for(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  const double middle = quantile(values, 0.5);
  std::erase(values, middle);
  if (std::ssize(values) < kMinValues) return std::nullopt;
  for (double& value : values) value = std::abs(value - middle);
  const double width = quantile(values, 0.5);
  if (width < kNarrowest || quantile(values, 0.99) < kHeavyRatio * width) return std::nullopt;
  return Compression{middle, width};
}

// The lowest or highest value, if it repeats and lies far from all the others, which vary.
std::optional<double> sentinel_among(std::span<const double> sorted) {
  if (sorted.empty()) return std::nullopt;
  for (const double end : {sorted.front(), sorted.back()}) {
    const Index copies = std::ranges::count(sorted, end);
    const auto rest =
        end == sorted.front() ? sorted.subspan(copies) : sorted.first(sorted.size() - copies);
    if (copies < 2 || std::ssize(rest) < kMinValues) continue;
    const double range = rest.back() - rest.front();
    const double gap = std::min(std::abs(end - rest.front()), std::abs(end - rest.back()));
    if (range > kNarrowest && gap > kSentinelGap * range) return end;
  }
  return std::nullopt;
}

double mean_of(std::span<const double> values, const auto& function) {
  double sum = 0;
  for (const double value : values) sum += function(value);
  return sum / static_cast<double>(values.size());
}

// The root mean square of a function whose size is about `unit`.
double spread_of(std::span<const double> values, double unit, const auto& function) {
  return unit *
         std::sqrt(mean_of(values, [&](double x) { return std::pow(function(x) / unit, 2); }));
}

}  // namespace

void FeatureSpace::compress_heavy_tails(const Rows& sample) {
  std::vector<ColumnEncoding> encodings(encoder_.encodings().begin(), encoder_.encodings().end());
  // Backwards, since a sentinel adds a feature.
  for (Index j = encoder_.inputs() - 1; j >= 0; --j) {
    ColumnEncoding& encoding = encodings[j];
    const Index f = encoder_.features_of(j).begin;
    if (encoding.method != Method::number || std::isinf(spread_[f])) continue;
    std::vector<double> values = sorted_values(sample, encoding);
    encoding.sentinel = sentinel_among(values);
    if (const auto sentinel = encoding.sentinel) {
      std::erase(values, *sentinel);
      const double mean = mean_of(values, std::identity{});
      encoding.values = {mean};
      centre_[f] = mean;
      spread_[f] =
          spread_of(values, values.back() - values.front(), [&](double x) { return x - mean; });
      if (*sentinel < mean) ranges_[j].lowest = values.front();
      if (*sentinel > mean) ranges_[j].highest = values.back();
      if (!std::exchange(encoding.flags_missing, true)) {
        centre_.insert(centre_.begin() + f + 1, 0);
        spread_.insert(spread_.begin() + f + 1, 1);
      }
    }
    if (const auto compression = compression_for(values)) {
      encoding.method = Method::compressed;
      encoding.values = {compression->middle, compression->width};
      centre_[f] = 0;
      spread_[f] =
          spread_of(values, compression->width, [&](double x) { return compression->apply(x); });
    }
  }
  encoder_ = Encoder(sample.schema(), std::move(encodings));
}

void FeatureSpace::clamp_to_range(const Rows& sample) {
  std::vector<ColumnEncoding> encodings(encoder_.encodings().begin(), encoder_.encodings().end());
  for (ColumnEncoding& encoding : encodings) {
    if (encoding.method != Method::number && encoding.method != Method::compressed) continue;
    const Bounds range = ranges_[encoding.column];
    // A column that was always missing has no range, and is ignored.
    encoding.bounds = range.are_sound() ? range : Bounds{0, 0};
    const std::vector<double> values = sorted_values(sample, encoding);
    if (values.empty()) continue;
    const Index inner = std::min(kMarginValues, std::ssize(values) - 1);
    encoding.bounds.lowest -= values[inner] - values.front();
    encoding.bounds.highest += values.back() - values.rbegin()[inner];
  }
  encoder_ = Encoder(sample.schema(), std::move(encodings));
}

}  // namespace condex
