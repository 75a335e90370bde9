#include "model/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace condex {
namespace {

bool regresses(const Model& model) {
  return model.head().task == Task::regression && !model.head().needs_offset;
}

bool is_sound(const KnotLaw& law) {
  return regresses(law.scale) && regresses(law.cdf) && law.scale.schema() == law.cdf.schema() &&
         law.scale.outputs() == 1 && law.scale.head().link == Link::log &&
         law.cdf.outputs() == std::ssize(law.knots) &&
         std::ranges::adjacent_find(law.knots, std::greater_equal<>{}) == law.knots.end() &&
         law.lower_tail > 0 && law.upper_tail > 0 && law.lowest <= law.highest;
}

bool is_sound(const Region& region) {
  const Index width = std::ssize(region.columns);
  if (width == 0) return region.boxes.empty() && region.slopes.empty();
  return width <= Region::kMaxColumns && std::ssize(region.slopes) == width &&
         std::ssize(region.boxes) % (2 * width) == 0 && region.margin >= 0 && region.max_error > 0;
}

bool is_sound(const MixtureLaw& law) {
  check(law.family);
  const auto is_signal = [](const Model& model) {
    return regresses(model) && model.outputs() == 1;
  };
  const auto is_ramp = [&](const Ramp& ramp) {
    return ramp.input >= 0 && ramp.input < Ramp::kSignals + std::ssize(law.signals) &&
           std::isfinite(ramp.low) && std::isfinite(ramp.high) && ramp.low <= ramp.high;
  };
  const auto is_hole = [](const Hole& hole) {
    return hole.from < hole.to && hole.slope > 0 && hole.max_error > 0;
  };
  return std::ranges::all_of(law.signals, is_signal) && std::ranges::all_of(law.ramps, is_ramp) &&
         std::ranges::all_of(law.holes, is_hole) && is_sound(law.region) &&
         (!law.horizon || law.horizon->unit > 0) &&
         std::ssize(law.coefficients) == (1 + std::ssize(law.ramps)) * law.family.parameters() &&
         std::ranges::all_of(law.coefficients, [](double value) { return std::isfinite(value); });
}

}  // namespace

void check(const Family& family) {
  const Support& support = family.support;
  const bool real = support.domain == Domain::real;
  const bool share = support.domain == Domain::share;
  const bool sound = !(real && support.has_zero) && (share ? !support.whole : !support.has_one) &&
                     family.components >= 1 && family.components <= Family::kMaxComponents &&
                     family.min_rate <= family.max_rate && (real || family.min_rate >= 0) &&
                     (!share || family.max_rate <= 1) && family.min_width > 0 &&
                     family.guard_weight > 0 && family.guard_weight < 1 && family.guard_width >= 0;
  if (!sound) fail("the fields of a family of distributions disagree");
}

double Hole::standard_error(double value) const {
  if (std::isinf(value)) return max_error;
  return std::min(slope * std::min(value - from, to - value), max_error);
}

double Region::distance(const double* point) const {
  const std::size_t width = columns.size();
  // In units of the largest error, whose square could overflow.
  const double per_unit = 1 / max_error;
  const double enough = margin * per_unit * margin * per_unit;
  double nearest = kInfinity;
  for (std::size_t at = 0; at < boxes.size() && nearest > enough; at += 2 * width) {
    double squared = 0;
    for (std::size_t j = 0; j < width; ++j) {
      const double outside = std::max(boxes[at + j] - point[j], point[j] - boxes[at + width + j]);
      const double scaled = outside > 0 ? outside * per_unit : 0;
      squared += scaled * scaled;
    }
    nearest = std::min(nearest, squared);
  }
  return std::sqrt(nearest) * max_error;
}

double Region::standard_error(const double* point) const {
  // From nothing at the margin, it soon rises to the distance from the rows themselves, which lie
  // about a margin inside the corners of their boxes.
  constexpr double kOnset = 8;
  const double away = distance(point);
  return away > margin ? std::min({kOnset * (away - margin), away + margin, max_error}) : 0;
}

Distribution::Distribution(Law law, std::vector<double> calibration)
    : law_(std::move(law)), calibration_(std::move(calibration)) {
  const auto is_share = [](double value) { return value >= 0 && value <= 1; };
  if (!std::visit([](const auto& kind) { return is_sound(kind); }, law_) || calibration_.empty() ||
      !std::ranges::all_of(calibration_, is_share)) {
    fail("the parts of a distribution disagree");
  }
  std::ranges::sort(calibration_);
}

std::vector<const Model*> Distribution::stages() const {
  if (const auto* knots = std::get_if<KnotLaw>(&law_)) return {&knots->scale, &knots->cdf};
  std::vector<const Model*> models;
  for (const Model& signal : std::get<MixtureLaw>(law_).signals) models.push_back(&signal);
  return models;
}

bool Distribution::suits(const Schema& schema) const {
  if (const auto* knots = std::get_if<KnotLaw>(&law_)) {
    return knots->scale.schema().width() == schema.width() + 1;
  }
  const auto& law = std::get<MixtureLaw>(law_);
  const auto is_column = [&](Index j) { return j >= 0 && j < schema.coded_width(); };
  const auto shares_inputs = [&](const Model& m) { return m.schema().has_same_inputs(schema); };
  return std::ranges::all_of(law.signals, shares_inputs) &&
         std::ranges::all_of(law.holes, is_column, &Hole::column) &&
         std::ranges::all_of(law.region.columns, is_column) &&
         (!law.horizon || is_column(law.horizon->column));
}

double Distribution::nominal_coverage(double coverage) const {
  constexpr double kMax = 1 - 1e-12;
  const auto count = static_cast<double>(calibration_.size());
  const double rank = std::ceil(coverage * (count + 1));
  if (rank <= count) {
    return std::min(kMax, calibration_[static_cast<Index>(std::max(rank, 1.0)) - 1]);
  }
  // Beyond what the held-out rows can tell, the tails' own shape takes over.
  return std::min(kMax, 1 - (1 - calibration_.back()) * (1 - coverage) * (count + 1));
}

}  // namespace condex
