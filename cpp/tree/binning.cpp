#include "tree/binning.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace condex::tree {
namespace {

// Sorts by the leading bits in which the keys differ, then by comparison where those tie.
std::vector<std::uint64_t> sorted_keys(const std::vector<double>& values) {
  constexpr int kDigitBits = 10;
  constexpr int kDigits = 3;
  constexpr std::size_t kWorthRadix = 256;
  std::vector<std::uint64_t> keys(values.size());
  std::ranges::transform(values, keys.begin(), ordered_key);
  if (keys.size() < kWorthRadix) {
    std::ranges::sort(keys);
    return keys;
  }
  const auto [lowest, highest] = std::ranges::minmax(keys);
  const int dropped =
      std::max<int>(0, 64 - std::countl_zero(highest - lowest) - kDigits * kDigitBits);
  const auto leading = [&, low = lowest](std::uint64_t key) { return (key - low) >> dropped; };
  const auto digit = [&](std::uint64_t key, int place) {
    return (leading(key) >> (place * kDigitBits)) % (1U << kDigitBits);
  };
  std::array<std::array<std::uint32_t, 1U << kDigitBits>, kDigits> starts{};
  for (const std::uint64_t key : keys) {
    for (int place = 0; place < kDigits; ++place) ++starts[place][digit(key, place)];
  }
  std::vector<std::uint64_t> moved(keys.size());
  for (int place = 0; place < kDigits; ++place) {
    auto& next = starts[place];
    if (next[digit(keys.front(), place)] == keys.size()) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const std::uint64_t key : keys) moved[next[digit(key, place)]++] = key;
    keys.swap(moved);
  }
  for (auto at = keys.begin(); (at = std::is_sorted_until(at, keys.end())) != keys.end();) {
    const auto differs = [&, tied = leading(*at)](auto key) { return leading(key) != tied; };
    const auto first = std::find_if(std::make_reverse_iterator(at), keys.rend(), differs).base();
    at = std::find_if(at, keys.end(), differs);
    std::sort(first, at);
  }
  return keys;
}

struct Distinct {
  std::uint64_t key;
  Index count;
};

std::vector<Distinct> distinct_values(const ValueSample& sample) {
  const std::vector<std::uint64_t> keys = sorted_keys(sample.others);
  std::vector<Distinct> distinct;
  distinct.reserve(keys.size() + 1);
  for (const std::uint64_t key : keys) {
    if (distinct.empty() || distinct.back().key != key) distinct.push_back({key, 0});
    ++distinct.back().count;
  }
  if (sample.zeros > 0) {
    const std::uint64_t zero = ordered_key(0);
    distinct.insert(std::ranges::lower_bound(distinct, zero, {}, &Distinct::key),
                    {zero, sample.zeros});
  }
  return distinct;
}

// Between neighbouring floats, or beside an infinity, only the lower value separates them.
double midpoint(double low, double high) {
  const double middle = low / 2 + high / 2;
  return middle >= low && middle < high ? middle : low;
}

}  // namespace

void ValueSample::add(double value) {
  if (value == 0) {
    ++zeros;
  } else if (std::isnan(value)) {
    ++missing;
  } else {
    others.push_back(value);
  }
}

Cuts choose_cuts(const ValueSample& sample, Index max_bins, Index min_side) {
  const std::vector<Distinct> distinct = distinct_values(sample);
  const Index size = std::ssize(distinct);
  const Index total = std::ssize(sample.others) + sample.zeros;
  // Bins far smaller than a leaf would cost time and give it no better choice of threshold.
  const Index min_bin = std::min(min_side / 4, total / max_bins);
  const auto frequent = [&](Index i) { return distinct[i].count * max_bins >= total; };
  // The rows and bins that remain for the values that are not frequent.
  Index rows = total;
  Index bins = max_bins;
  for (Index i = 0; i < size; ++i) {
    if (!frequent(i)) continue;
    rows -= distinct[i].count;
    --bins;
  }
  std::vector<double> points;
  Index below = 0;
  Index in_bin = 0;
  for (Index i = 0; i + 1 < size && std::ssize(points) + 1 < max_bins; ++i) {
    below += distinct[i].count;
    if (!frequent(i)) {
      in_bin += distinct[i].count;
      const bool full = in_bin * bins >= rows || (frequent(i + 1) && 2 * in_bin * bins >= rows);
      if (size > max_bins && (!full || bins <= 0)) continue;
      if (in_bin < min_bin && !frequent(i + 1)) continue;
      --bins;
    }
    rows -= std::exchange(in_bin, 0);
    if (std::min(below, total - below) + sample.missing < min_side) continue;
    points.push_back(midpoint(number_of(distinct[i].key), number_of(distinct[i + 1].key)));
  }
  return Cuts(std::move(points));
}

}  // namespace condex::tree
