// What a kernel makes of the ends of a column.
//
// No one length scale suits both the crowded bulk and the scattered tail of incomes or populations,
// so the kernel sees those on a scale that is linear in the bulk and logarithmic beyond it. Nor
// does one suit both real values and a code such as -999, so that counts as missing. And a kernel
// model forgets every column once one is far outside the data, so each is clamped.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

#include "kernel/basis/features.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;

constexpr Index kMinValues = 10;
constexpr double kNarrowest = 1e-150;  // The metric holds its inverse.
// Of the 99th percentile of the distance from the median, to the median distance. It is 3.8 for a
// normal law, 8.1 for an exponential one and 15 for a standard lognormal one.
constexpr double kHeavyRatio = 8;
// Codes for missing lie this many times the range of the other values, and their own, from those.
constexpr double kSentinelGap = 2;
constexpr double kCodesGap = 10;
constexpr Index kMaxCodes = 4;
// Each bound lies as far beyond the extreme value as that lies beyond this many others. A new row
// of the same law then passes it at most about an eighth as often as it passes the extreme, while a
// row number or a date stops almost at once.
constexpr Index kMarginValues = 8;

// In increasing order, without infinity and those that count as missing.
std::vector<double> sorted_values(const Rows& sample, const ColumnEncoding& encoding) {
  std::vector<double> values(sample.size());
  sample.read_column(encoding.column, sample.all(), values.data());
  std::erase_if(values, [&](double x) { return !std::isfinite(x) || encoding.means_missing(x); });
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

// The first few distinct values are codes if each repeats, and they lie close together and far from
// the others, of which there are more. `ordered` may run either way.
std::optional<double> last_code_in(const std::ranges::random_access_range auto& ordered) {
  auto rest = ordered.begin();
  for (Index codes = 1; codes <= kMaxCodes; ++codes) {
    const auto run =
        std::exchange(rest, std::adjacent_find(rest, ordered.end(), std::not_equal_to()));
    if (rest == run || ordered.end() - rest <= kMinValues) break;
    const double code = *rest++;
    const double range = std::abs(ordered.back() - *rest);
    const double gap = std::abs(*rest - code);
    if (range <= kNarrowest || gap <= kSentinelGap * range) continue;
    const Index steps = std::inner_product(rest + 1, ordered.end(), rest, Index{0}, std::plus(),
                                           std::not_equal_to());
    if (steps >= codes && gap > kCodesGap * std::abs(code - ordered.front())) return code;
  }
  return std::nullopt;
}

std::optional<double> sentinel_among(std::span<const double> sorted) {
  const auto low = last_code_in(sorted);
  return low ? low : last_code_in(sorted | std::views::reverse);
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
      const bool low = *sentinel < std::midpoint(values.front(), values.back());
      std::erase_if(values, [&](double x) { return low ? x <= *sentinel : x >= *sentinel; });
      const double mean = mean_of(values, std::identity{});
      encoding.values = {mean};
      centre_[f] = mean;
      spread_[f] =
          spread_of(values, values.back() - values.front(), [&](double x) { return x - mean; });
      (low ? ranges_[j].lowest : ranges_[j].highest) = low ? values.front() : values.back();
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
