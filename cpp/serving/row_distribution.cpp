#include "serving/row_distribution.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace condex {
namespace {

using Component = NormalMixture::Component;

constexpr double kTiny = 1e-100;
constexpr double kMinMean = 1e-300;
// On a log or probit scale. With wider components, a variance would overflow.
constexpr double kMaxWidth = 8;
constexpr Index kNodesPerComponent = 400;
// The support was read from a sample, so a value outside it is not impossible. Its chance is taken
// as less than the quadrature leaves out of a normal's tails, so only the log density tells of it.
constexpr double kStrayMass = 1e-12;

// No parameter can make a weight or a width zero or infinite.
double bounded_exp(double x) { return std::exp(std::clamp(x, -40.0, 40.0)); }
double sigmoid(double x) { return 1 / (1 + std::exp(-std::clamp(x, -30.0, 30.0))); }
double logit(double p) { return std::log(p / (1 - p)); }

double rate_of(const Family& family, double mean, double exposure) {
  return std::clamp(mean / std::max(exposure, kTiny), family.min_rate, family.max_rate);
}

// The chance that a count with this mean is not zero. A Poisson count has as many `arrivals` as its
// mean. With more, the chance nears its limit, which is the mean.
double chance_of_any_count(double mean, double arrivals) {
  if (arrivals <= mean || mean >= 1) return -std::expm1(-arrivals);
  return std::lerp(-std::expm1(-mean), mean, -std::expm1(mean - arrivals));
}

// The squared coefficient of variation of a sum of claims, given that there is one. Their number is
// Poisson, and `variation` is the same measure of one claim.
double compound_variation(double arrivals, double any, double variation) {
  const double claims = arrivals / any;
  return (variation + std::max(1 + arrivals - claims, 0.0)) / claims;
}

// The components for a unit of one, with the first at zero.
NormalMixture shape_of(const Family& family, const double* parameters) {
  NormalMixture shape;
  shape.add({1, 0, 1});
  double total = 1;
  for (Index k = 1; k < family.components; ++k) {
    const double* own = parameters + Parameter::kComponents + (k - 1) * Parameter::kPerComponent;
    const double odds = bounded_exp(own[0]);
    shape.add({odds, own[1], bounded_exp(own[2])});
    total += odds;
  }
  for (Component& c : shape.components()) c.weight /= total;
  return shape;
}

// The unit u at which exp(u · shape) has the variation of one lognormal of this width, which is
// when K(2u) - 2 K(u) = width² for the shape's cumulant generating function K. The number of
// Newton steps is fixed, so that the result is smooth.
double unit_for_width(const NormalMixture& shape, double width) {
  // K(t), and t K'(t).
  const auto cumulants = [&](double t) {
    const auto exponent = [&](const Component& c) {
      return t * (c.centre + t * c.width * c.width / 2);
    };
    const double largest = exponent(std::ranges::max(shape.components(), {}, exponent));
    double sum = 0;
    double slope = 0;
    for (const Component& c : shape.components()) {
      const double term = c.weight * std::exp(exponent(c) - largest);
      sum += term;
      slope += term * t * (c.centre + t * c.width * c.width);
    }
    return std::pair(largest + std::log(sum), slope / sum);
  };
  const double mean = shape.average([](const Component& c) { return c.centre; });
  double unit = width / std::sqrt(shape.average([&](const Component& c) {
                  return (c.centre - mean) * (c.centre - mean) + c.width * c.width;
                }));
  // That is exact for one component, and for so little width that the steps would lose it.
  if (shape.components().size() == 1 || width < 1e-3) return unit;
  for (int step = 0; step < 3; ++step) {
    const auto [twice, twice_slope] = cumulants(2 * unit);
    const auto [once, once_slope] = cumulants(unit);
    const double squared = std::max(twice - 2 * once, kTiny);
    const double power = std::max((twice_slope - 2 * once_slope) / squared, 1.0);
    unit *= std::pow(width * width / squared, 1 / power);
  }
  return unit;
}

// E[(X - t)⁺] if `side` is 1, and E[(t - X)⁺] if it is -1, for a normal and for a lognormal X.
double normal_excess(const Component& c, double t, double side) {
  const double z = side * (c.centre - t) / c.width;
  return c.width * (z * normal_cdf(z) + normal_pdf(z));
}

double lognormal_excess(const Component& c, double mean, double t, double log_t, double side) {
  if (t <= 0) return side > 0 ? mean - t : 0;
  const double z = (c.centre - log_t) / c.width;
  return side * (mean * normal_cdf(side * (z + c.width)) - t * normal_cdf(side * z));
}

}  // namespace

double latent_rate(const Family& family, double mean, double exposure) {
  const double rate = rate_of(family, family.support.negated ? -mean : mean, exposure);
  if (family.support.domain == Domain::real) return rate;
  if (family.support.domain == Domain::share) return logit(rate);
  return std::log(std::max(family.support.whole ? rate * exposure : rate, kMinMean));
}

RowDistribution::RowDistribution(const Family& family, Expectation expected,
                                 const double* parameters)
    : support_(family.support) {
  if (support_.negated) expected.mean = -expected.mean;
  expected.exposure = std::max(expected.exposure, kTiny);
  switch (support_.domain) {
    case Domain::real:
      place_real(family, expected, parameters);
      break;
    case Domain::positive:
      place_positive(family, expected, parameters);
      break;
    case Domain::share:
      place_share(family, expected, parameters);
      break;
  }
}

void RowDistribution::place_real(const Family& family, Expectation expected,
                                 const double* parameters) {
  const double spread = std::exp(std::min(parameters[Parameter::kSpread], 650.0));
  const double growth = std::sqrt(expected.exposure);
  const double unit = spread * growth;
  mix(family, parameters, unit, family.guard_width * growth, expected.doubt);
  move(expected.mean + unit * parameters[Parameter::kShift] -
       mixture_.average([](const Component& c) { return c.centre; }));
}

void RowDistribution::place_positive(const Family& family, Expectation expected,
                                     const double* parameters) {
  const double rate = rate_of(family, expected.mean, expected.exposure);
  const double mean =
      std::max(rate * expected.exposure * bounded_exp(parameters[Parameter::kShift]), kMinMean);
  double variation = std::pow(bounded_exp(parameters[Parameter::kSpread]), 2);
  if (support_.has_zero) {
    const double log_arrivals = std::log(mean) + parameters[Parameter::kZero];
    const double arrivals = std::exp(std::clamp(log_arrivals, -600.0, 40.0));
    rest_ = support_.whole ? chance_of_any_count(mean, arrivals) : -std::expm1(-arrivals);
    log_zero_ = support_.whole && mean < 1 ? std::log1p(-rest_) : -arrivals;
    zero_ = std::exp(log_zero_);
    if (family.accumulates && !support_.whole) {
      variation = compound_variation(arrivals, rest_, variation);
    }
  }
  if (support_.whole || !support_.has_zero) variation /= expected.exposure;
  const auto log_width = [](double squared) { return std::sqrt(std::log1p(squared)); };
  double unit = log_width(variation);
  // The variation says how claims add up, so it must be the mixture's and not one component's.
  if (family.accumulates && !support_.whole)
    unit = unit_for_width(shape_of(family, parameters), unit);
  mix(family, parameters, unit, family.guard_width,
      expected.doubt > 0 ? log_width(std::pow(expected.doubt / mean, 2)) : 0);
  const double unmoved = mixture_.average(
      [](const Component& c) { return std::exp(c.centre + c.width * c.width / 2); });
  move(std::log(std::max(mean / rest_ - origin(), 1e-12 * origin()) / unmoved));
}

void RowDistribution::place_share(const Family& family, Expectation expected,
                                  const double* parameters) {
  const double mean =
      sigmoid(logit(rate_of(family, expected.mean, 1)) + parameters[Parameter::kShift]);
  // Each bound takes a part of the most that it could have with this mean.
  const double zero = support_.has_zero ? sigmoid(parameters[Parameter::kZero]) : 0;
  const double one = support_.has_one ? sigmoid(parameters[Parameter::kOne]) : 0;
  zero_ = (1 - mean) * zero;
  one_ = mean * one;
  rest_ = (1 - mean) * (1 - zero) + mean * (1 - one);
  log_zero_ = std::log(zero_);
  const Level inner(std::clamp(mean * (1 - one) / rest_, 1e-15, 1 - 1e-15));
  mix(family, parameters, std::min(bounded_exp(parameters[Parameter::kSpread]), kMaxWidth),
      family.guard_width, std::min(expected.doubt / normal_pdf(inner.z), 1.0));
  // E[Φ(m + X)] = P(Z - X ≤ m) for a standard normal Z, so the distance m is a quantile of Z - X.
  NormalMixture difference;
  for (const Component& c : mixture_.components()) {
    difference.add({c.weight, -c.centre, std::sqrt(1 + c.width * c.width)});
  }
  move(difference.quantile(inner));
}

void RowDistribution::mix(const Family& family, const double* parameters, double unit,
                          double guard_width, double doubt) {
  mixture_ = shape_of(family, parameters);
  for (Component& c : mixture_.components()) {
    c = {c.weight * (1 - family.guard_weight), unit * c.centre, unit * c.width};
  }
  mixture_.add({family.guard_weight, mixture_.average([](const Component& c) { return c.centre; }),
                std::max(unit, guard_width)});
  for (Component& c : mixture_.components()) {
    c.width = std::max(doubt > 0 ? std::hypot(c.width, doubt) : c.width, family.min_width);
    if (support_.domain == Domain::real) continue;
    c.width = std::min(c.width, kMaxWidth);
    c.centre = std::clamp(c.centre, -kMaxWidth * kMaxWidth, kMaxWidth * kMaxWidth);
  }
}

void RowDistribution::move(double distance) {
  for (Component& c : mixture_.components()) c.centre += distance;
}

double RowDistribution::to_latent(double value) const {
  if (support_.domain == Domain::real) return value;
  if (value <= 0) return -kInfinity;
  if (support_.domain == Domain::positive) return std::log(value);
  return value < 1 ? Level(value).z : kInfinity;
}

double RowDistribution::from_latent(double latent) const {
  if (support_.domain == Domain::real) return latent;
  // Rounding must not put a value on a bound, where there may be no mass.
  constexpr double kSmallest = std::numeric_limits<double>::min();
  if (support_.domain == Domain::positive) return std::max(std::exp(latent), kSmallest);
  return std::clamp(normal_cdf(latent), kSmallest, std::nextafter(1.0, 0.0));
}

double RowDistribution::continuous_log_density(double value) const {
  const double latent = to_latent(value);
  if (std::isinf(latent)) return -kInfinity;
  const double density = mixture_.log_density(latent);
  if (support_.domain == Domain::real) return density;
  if (support_.domain == Domain::positive) return density - latent;
  return density + (latent * latent + std::log(2 * std::numbers::pi)) / 2;
}

// Rounding X at random gives at most k with probability ∫ P(X ≤ t) dt over [k, k + 1], which is a
// difference of expected excesses. They are taken on the side of k on which they are small.
RowDistribution::Rounded RowDistribution::rounded(double k) const {
  // For a component that is wider than this, the differences would cancel, and the midpoint serves.
  constexpr double kWide = 100;
  const bool real = support_.domain == Domain::real;
  if (std::isinf(k) || (!real && k < 0)) return k < 0 ? Rounded{0, 1, 0} : Rounded{1, 0, 0};
  const std::array latents{to_latent(k - 1), to_latent(k), to_latent(k + 1)};
  Rounded sum{0, 0, 0};
  for (const Component& c : mixture_.components()) {
    if ((real ? c.width : k * std::min(c.width, 1.0)) > kWide) {
      const double z = (to_latent(k + 0.5) - c.centre) / c.width;
      sum.at_most += c.weight * normal_cdf(z);
      sum.more += c.weight * normal_cdf(-z);
      sum.equal +=
          c.weight * normal_pdf((latents[1] - c.centre) / c.width) / (c.width * (real ? 1 : k));
      continue;
    }
    const double mean = real ? c.centre : std::exp(c.centre + c.width * c.width / 2);
    const double side = k > mean - 0.5 ? 1 : -1;
    const auto excess = [&](int step) {
      return real ? normal_excess(c, k + step, side)
                  : lognormal_excess(c, mean, k + step, latents[1 + step], side);
    };
    const double here = excess(0);
    const double next = excess(1);
    const double tail = std::clamp(side * (here - next), 0.0, 1.0);
    sum.at_most += c.weight * (side > 0 ? 1 - tail : tail);
    sum.more += c.weight * (side > 0 ? tail : 1 - tail);
    sum.equal += c.weight * std::max(excess(-1) - 2 * here + next, 0.0);
  }
  return sum;
}

double RowDistribution::at_most(double y) const {
  const double continuous =
      support_.whole ? rounded(std::floor(y) - origin()).at_most : mixture_.cdf(to_latent(y));
  return std::min((y >= 0 ? zero_ : 0) + rest_ * continuous + (y >= 1 ? one_ : 0), 1.0);
}

double RowDistribution::more_than(double y, bool or_equal) const {
  const double last = or_equal ? std::ceil(y) - 1 : std::floor(y);
  const double continuous =
      support_.whole ? rounded(last - origin()).more : mixture_.survival(to_latent(y));
  return std::min((last < 0 ? zero_ : 0) + rest_ * continuous + (last < 1 ? one_ : 0), 1.0);
}

double RowDistribution::log_density(double y) const {
  const double own = supported_log_density(support_.negated ? -y : y);
  return own == -kInfinity ? stray_log_density(y) : own;
}

// A Cauchy law about zero, as wide as the row's values are large.
double RowDistribution::stray_log_density(double y) const {
  const double centre = mixture_.average([](const Component& c) { return c.centre; });
  const double size = std::abs(from_latent(centre)) + (support_.whole ? 1 : 0);
  return std::log(kStrayMass / std::numbers::pi) + std::log(size) -
         2 * std::log(std::hypot(size, y));
}

double RowDistribution::supported_log_density(double y) const {
  if (support_.has_zero && y == 0) return log_zero_;
  if (support_.has_one && y == 1) return std::log(one_);
  const double log_rest = rest_ == 1 ? 0 : std::log(rest_);
  if (!support_.whole) return log_rest + continuous_log_density(y);
  const double k = y - origin();
  if (y != std::floor(y) || (origin() > 0 && k < 0)) return -kInfinity;
  const double chance = rounded(k).equal;
  // So far out that the probability underflows, the density is near enough.
  return log_rest + (chance > kTiny
                         ? std::log(chance)
                         : std::min(continuous_log_density(k == 0 ? 0.5 : k), std::log(kTiny)));
}

double RowDistribution::quantile(Level level) const {
  // Subtracting from zero gives no negative zero.
  return support_.negated ? 0.0 - own_quantile(Level(1 - level.p)) : own_quantile(level);
}

std::pair<double, double> RowDistribution::interval(Level low, Level high) const {
  const double lower = quantile(low);
  if (!support_.whole && !support_.has_zero && !support_.has_one) return {lower, quantile(high)};
  const double coverage = high.p - low.p;
  const double upper = quantile(Level(std::clamp(below(lower) + coverage, low.p, high.p)));
  const double raised = quantile(Level(std::clamp(cdf(upper) - coverage, low.p, high.p)));
  return {std::min(raised, upper), upper};
}

double RowDistribution::own_quantile(Level level) const {
  if (support_.has_zero || support_.has_one) {
    if (level.p <= zero_) return 0;
    if (level.p > 1 - one_) return 1;
    level = Level(std::min((level.p - zero_) / rest_, std::nextafter(1.0, 0.0)));
  }
  const double value = from_latent(mixture_.quantile(level));
  if (!support_.whole) return value;
  const double under = std::ceil(value) - 1;
  return origin() + (rounded(under).at_most >= level.p ? under : under + 1);
}

// The uniform number chooses a point mass or a component. Its place within that one's share is
// uniform again, and rounds at random.
double RowDistribution::draw(double uniform, double normal) const {
  const auto signed_value = [&](double value) { return support_.negated ? 0.0 - value : value; };
  if (uniform <= zero_) return 0;
  if (uniform > 1 - one_) return signed_value(1);
  double share = (uniform - zero_) / rest_;
  const Component* chosen = mixture_.components().data();
  while (share >= chosen->weight && chosen != &mixture_.components().back()) {
    share -= (chosen++)->weight;
  }
  const double value = from_latent(chosen->centre + chosen->width * normal);
  if (!support_.whole) return signed_value(value);
  const double under = std::floor(value);
  return signed_value(origin() + under + (share < chosen->weight * (value - under) ? 1 : 0));
}

Index RowDistribution::nodes(const Family& family) {
  const Support& support = family.support;
  return (family.components + 1) * kNodesPerComponent * (support.whole ? 2 : 1) +
         Index{support.has_zero} + Index{support.has_one};
}

// The midpoint rule, which for a smooth function of a normal variable is exact to many digits.
void RowDistribution::quadrature(double* values, double* weights) const {
  constexpr double kReach = 7;
  const auto add = [&](double value, double weight) {
    *values++ = support_.negated ? 0.0 - value : value;
    *weights++ = weight;
  };
  if (support_.has_zero) add(0, zero_);
  if (support_.has_one) add(1, one_);
  for (const Component& c : mixture_.components()) {
    // A lognormal's variance comes from two widths above its centre.
    const double further = support_.domain == Domain::positive ? 2 * c.width : 0;
    const double step = (2 * kReach + further) / kNodesPerComponent;
    for (Index i = 0; i < kNodesPerComponent; ++i) {
      const double z = (static_cast<double>(i) + 0.5) * step - kReach;
      const double value = from_latent(c.centre + c.width * z);
      const double weight = rest_ * c.weight * normal_pdf(z) * step;
      if (support_.whole) {
        const double under = std::floor(value);
        add(origin() + under, weight * (under + 1 - value));
        add(origin() + under + 1, weight * (value - under));
      } else {
        add(value, weight);
      }
    }
  }
}

}  // namespace condex
