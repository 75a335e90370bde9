#include "serving/normal_mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace condex {
namespace {

constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

// A CDF and its first two derivatives.
struct Curve {
  double value = 0;
  double slope = 0;
  double bend = 0;

  // Halley's step towards the root of `error`, which is log(value / target). In a tail the
  // logarithm is nearly a parabola, where the CDF itself would take many steps.
  double halley_step(double error) const {
    const double first = slope / value;
    const double second = bend / value - first * first;
    return -error * first / std::max(first * first - error * second / 2, first * first / 2);
  }
};

double exact_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// The standard normal's curve, by Taylor's series from the nearest of some stored points. It takes
// a quarter of the time of erfc and exp, and its value has a relative error under 1e-11.
class NormalTable {
 public:
  NormalTable() {
    for (Index i = 0; i < std::ssize(points_); ++i) {
      const double z = static_cast<double>(i) / kPerUnit - kReach;
      points_[i] = {exact_cdf(z), normal_pdf(z)};
    }
  }

  Curve operator()(double z) const {
    if (z > kReach) return {1, 0, 0};
    if (!(z > -kReach)) return {exact_cdf(z), normal_pdf(z), -z * normal_pdf(z)};
    const auto i = static_cast<Index>(z * kPerUnit + (kReach * kPerUnit + 0.5));
    const double at = static_cast<double>(i) / kPerUnit - kReach;
    const double d = z - at;
    // The density's derivatives are Hermite polynomials times the density.
    const double a = -at * d;
    const double b = d * d;
    const double second = a * a - b;
    const double third = a * (second - 2 * b);
    const double fourth = a * third - 3 * b * second;
    const double fifth = a * fourth - 4 * b * third;
    const auto [cdf, pdf] = points_[i];
    const double rise = 1 + a / 2 + second * (1.0 / 6) + third * (1.0 / 24) + fourth * (1.0 / 120) +
                        fifth * (1.0 / 720);
    const double slope = pdf * (1 + a + second / 2 + third * (1.0 / 6) + fourth * (1.0 / 24));
    return {cdf + pdf * d * rise, slope, -z * slope};
  }

 private:
  static constexpr double kReach = 9;
  static constexpr double kPerUnit = 64;

  std::array<std::pair<double, double>, static_cast<Index>(2 * kReach * kPerUnit) + 1> points_;
};

const NormalTable& standard_normal() {
  static const NormalTable kTable;
  return kTable;
}

}  // namespace

double normal_pdf(double z) { return kPeak * std::exp(-z * z / 2); }
double normal_cdf(double z) { return standard_normal()(z).value; }

Level::Level(double probability) : p(probability) {
  // Abramowitz and Stegun's 26.2.22 is within 0.003, and each step cubes the error.
  const double tail = std::max(std::min(p, 1 - p), 1e-300);
  const double t = std::sqrt(-2 * std::log(tail));
  double x = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t;
  for (int step = 0; step < 2; ++step) {
    const Curve curve{normal_cdf(x), normal_pdf(x), -x * normal_pdf(x)};
    x += curve.halley_step(std::log(curve.value / tail));
  }
  z = p > 0.5 ? -x : x;
}

double NormalMixture::cdf(double x) const {
  return average([&](const Component& c) { return normal_cdf((x - c.centre) / c.width); });
}

double NormalMixture::survival(double x) const {
  return average([&](const Component& c) { return normal_cdf((c.centre - x) / c.width); });
}

double NormalMixture::log_density(double x) const {
  const auto exponent = [&](const Component& c) {
    const double z = std::min(std::abs(x - c.centre) / c.width, 1e150);
    return -z * z / 2;
  };
  double largest = -kInfinity;
  for (const Component& c : components()) largest = std::max(largest, exponent(c));
  return largest + std::log(kPeak * average([&](const Component& c) {
                              return std::exp(exponent(c) - largest) / c.width;
                            }));
}

double NormalMixture::quantile(Level level) const {
  const NormalTable& standard = standard_normal();
  constexpr int kMaxSteps = 200;
  // The last step cubes an error of this size.
  constexpr double kClose = 5e-4;
  // An upper quantile is a lower one of the mirror image, whose small probabilities are precise.
  const double side = level.p > 0.5 ? -1 : 1;
  const double target = std::min(level.p, 1 - level.p);
  double low = kInfinity;
  double high = -kInfinity;
  double narrowest = kInfinity;
  double x = average([&](const Component& c) {
    const double own = side * (c.centre + level.z * c.width);
    low = std::min(low, own);
    high = std::max(high, own);
    narrowest = std::min(narrowest, c.width);
    return own;
  });
  const double per_unit = 1 / narrowest;
  for (int steps = 0; steps < kMaxSteps && low < x && x < high; ++steps) {
    // In units of the narrowest width, so that no scale of y overflows it.
    Curve curve;
    for (const Component& c : components()) {
      const double inverse = narrowest / c.width;
      const Curve own = standard((x - side * c.centre) * per_unit * inverse);
      curve.value += c.weight * own.value;
      curve.slope += c.weight * inverse * own.slope;
      curve.bend += c.weight * inverse * inverse * own.bend;
    }
    const double error = std::log(curve.value / target);
    const double step = narrowest * curve.halley_step(error);
    if (std::abs(step) < kClose * narrowest && std::abs(error) < 2 * kClose) {
      return side * (x + step);
    }
    (error < 0 ? low : high) = x;
    x = low < x + step && x + step < high ? x + step : (low + high) / 2;
  }
  return side * x;
}

}  // namespace condex
