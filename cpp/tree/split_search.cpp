#include "tree/split_search.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "simd/loops.hpp"

namespace condex::tree {
namespace {

constexpr Index kMaxBins = 256;

// A key that orders by `value` and carries `bin` in its last byte.
std::int32_t level_key(float value, Index bin) {
  const auto bits = std::bit_cast<std::int32_t>(value);
  const std::int32_t ordered = bits < 0 ? bits ^ std::numeric_limits<std::int32_t>::max() : bits;
  return static_cast<std::int32_t>((ordered & -kMaxBins) | bin);
}

}  // namespace

double SplitRules::step(Sums sums, Bounds bounds) const {
  const double curvature = std::max<double>(sums.curvature, min_curvature) + l2;
  return std::clamp(-sums.gradient / curvature, bounds.low, bounds.high);
}

double SplitRules::saving(Sums sums, Bounds bounds) const {
  const double value = step(sums, bounds);
  return -value * (2.0 * sums.gradient + (sums.curvature + l2) * value);
}

SplitSearch::SplitSearch(const Features& features, const SplitRules& rules,
                         const Histogram& histogram, Sums total, Bounds bounds)
    : features_(&features),
      rules_(&rules),
      cells_(histogram.data()),
      total_(total),
      bounds_(bounds),
      own_saving_(rules.saving(total, bounds)) {}

// Zero for a split that is not allowed.
double SplitSearch::gain(Sums left, int monotone) const {
  const SplitRules& rules = *rules_;
  const Sums right = total_ - left;
  if (std::min(left.count, right.count) < rules.min_count ||
      std::min(left.curvature, right.curvature) < rules.min_curvature ||
      (monotone != 0 && monotone * (rules.step(right, bounds_) - rules.step(left, bounds_)) < 0)) {
    return 0;
  }
  return rules.saving(left, bounds_) + rules.saving(right, bounds_) - own_saving_;
}

void SplitSearch::try_feature(Index feature) {
  const Feature& tried = (*features_)[feature];
  if (tried.has_levels) return scan_levels(feature);
  const auto scan = rules_->constrained ? &SplitSearch::scan_constrained : &SplitSearch::scan_fast;
  (this->*scan)(feature, false);
  if (in_bin(tried, tried.missing_bin).count > 0) (this->*scan)(feature, true);
}

void SplitSearch::scan_fast(Index feature, bool missing_left) {
  const Feature& tried = (*features_)[feature];
  const Index words = rules_->words;
  const CellWord* cells = cells_ + tried.first_cell * words;
  std::array<CellWord, 2> base{};
  for (Index w = 0; missing_left && w < words; ++w) {
    base[w] = cells[tried.missing_bin * words + w] - cells[(tried.missing_bin - 1) * words + w];
  }
  const simd::ScanRules rules{total_.count,          total_.gradient,
                              total_.curvature,      rules_->min_count,
                              rules_->min_curvature, static_cast<float>(rules_->l2)};
  const simd::ScanResult found = simd::loops().tree.cells(words).scan(
      cells, tried.missing_bin, base.data(), rules, best_score_);
  if (found.bin < 0) return;
  best_score_ = found.score;
  const double squared = static_cast<double>(total_.gradient) * total_.gradient;
  const double its_gain =
      (found.score + squared) / (total_.curvature + 2 * rules_->l2) - own_saving_;
  if (its_gain <= best_.gain) return;
  best_ = {.gain = its_gain,
           .feature = feature,
           .bin = found.bin,
           .missing_left = missing_left,
           .left = through(tried, found.bin) + Sums::of_cell(base.data(), words)};
}

void SplitSearch::scan_constrained(Index feature, bool missing_left) {
  const Feature& tried = (*features_)[feature];
  const Sums base = missing_left ? in_bin(tried, tried.missing_bin) : Sums{};
  for (Index bin = 0; bin < tried.missing_bin; ++bin) {
    const Sums left = base + through(tried, bin);
    const double its_gain = gain(left, tried.monotone);
    if (its_gain <= best_.gain) continue;
    best_ = {.gain = its_gain,
             .feature = feature,
             .bin = bin,
             .missing_left = missing_left,
             .left = left};
  }
}

// The best division of levels is a cut of their order by mean gradient (Fisher, 1958). Choosing
// among so many divisions finds a gain even in noise, in proportion to the number of levels, and
// with about that variance. What the luckiest category would gain is deducted, and the means of
// rare levels are shrunk towards the leaf's.
void SplitSearch::scan_levels(Index feature) {
  constexpr double kPriorRows = 20;
  // Dividing normal values by their sign explains this share of their variance.
  constexpr double kChanceGainPerLevel = 2 / std::numbers::pi;
  const Feature& tried = (*features_)[feature];
  const double curvature = std::max(total_.curvature, 1);
  const auto mean = static_cast<float>(total_.gradient / curvature);
  const auto prior = static_cast<float>(kPriorRows * curvature / total_.count);
  std::array<Sums, kMaxBins> levels;
  std::array<std::int32_t, kMaxBins + simd::kReadAhead> keys{};
  Index present = 0;
  for (Index bin = 0; bin < tried.cells(); ++bin) {
    levels[bin] = in_bin(tried, bin);
    const auto h = static_cast<float>(levels[bin].curvature);
    keys[present] =
        level_key((static_cast<float>(levels[bin].gradient) - mean * h) / (h + prior), bin);
    present += levels[bin].count > 0 ? 1 : 0;
  }
  std::array<std::int32_t, kMaxBins> order;
  simd::loops().tree.sort_distinct(keys.data(), present, order.data());

  const auto extra = static_cast<double>(std::max<Index>(0, present - 2));
  const double chance = rules_->noise * (kChanceGainPerLevel * extra +
                                         features_->highest_chance() * std::sqrt(extra));
  Index taken = 0;
  Sums left;
  for (Index i = 0; i + 1 < present; ++i) {
    left = left + levels[order[i] & (kMaxBins - 1)];
    const double its_gain = gain(left, 0) - chance;
    if (its_gain <= best_.gain) continue;
    best_ = {.gain = its_gain, .feature = feature, .left = left};
    taken = i + 1;
  }
  for (Index i = 0; i < taken; ++i) best_.levels.set(order[i] & (kMaxBins - 1));
}

void SplitSearch::merge(const SplitSearch& later) {
  if (later.best_.gain > best_.gain) best_ = later.best_;
}

// A split on the best feature with at least this gain, by slice sampling (Neal, 2003): each bin
// that falls short narrows the range towards the best one.
Candidate SplitSearch::draw_threshold(double min_gain, Random random) const {
  const Feature& feature = (*features_)[best_.feature];
  const Sums base = best_.missing_left ? in_bin(feature, feature.missing_bin) : Sums{};
  Candidate drawn = best_;
  for (Range bins{0, feature.missing_bin}; bins.size() > 1;) {
    drawn.bin = bins.begin + random.below(bins.size());
    if (drawn.bin == best_.bin) break;
    drawn.left = base + through(feature, drawn.bin);
    drawn.gain = gain(drawn.left, feature.monotone);
    if (drawn.gain > min_gain) return drawn;
    bins = drawn.bin < best_.bin ? Range{drawn.bin + 1, bins.end} : Range{bins.begin, drawn.bin};
  }
  return best_;
}

Candidate SplitSearch::result(double temperature, Random random) const {
  if (!best_.found()) return {};
  // Rounding the derivatives at random gives even a constant a gain of about a quarter for each
  // unit of count over curvature, and more where the curvatures are rounded too.
  constexpr double kRoundingGain = 16;
  const Feature& feature = (*features_)[best_.feature];
  const double curvature = std::max(total_.curvature, 1);
  const double mean = rules_->words == 1 ? 0 : total_.gradient / curvature;
  const double min_gain = kRoundingGain * (1 + mean * mean) * total_.count / curvature;
  if (gain(best_.left, feature.monotone) <= min_gain + 1e-13 * own_saving_) return {};

  Candidate chosen = best_;
  if (temperature > 0 && !feature.has_levels) {
    // A threshold's likelihood is exp(gain / (2 noise)). So a real jump keeps its place, while the
    // cuts of a slope, among which noise would choose, spread along it.
    const double slack = -2 * rules_->noise * temperature * std::log1p(-random.uniform());
    chosen = draw_threshold(std::max(best_.gain - slack, min_gain), random);
  }
  const bool most_go_left = 2 * Index{chosen.left.count} > total_.count;
  if (feature.has_levels) {
    for (Index bin = 0; bin < feature.cells(); ++bin) {
      if (in_bin(feature, bin).count == 0) chosen.levels[bin] = most_go_left;
    }
    chosen.missing_left = chosen.levels[feature.missing_bin];
    chosen.levels.reset(feature.missing_bin);
    return chosen;
  }
  if (in_bin(feature, feature.missing_bin).count == 0) chosen.missing_left = most_go_left;
  Index last = chosen.bin;
  while (last + 1 < feature.missing_bin && in_bin(feature, last + 1).count == 0) ++last;
  // With no number on the right, the split sets the missing values apart from all numbers.
  chosen.bin = last + 1 == feature.missing_bin ? last : (chosen.bin + last) / 2;
  return chosen;
}

}  // namespace condex::tree
