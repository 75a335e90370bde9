// One struct for each loss of a single target y and a single score f. `derivatives` also receives
// the mean, the inverse link of f, which the caller computes for a whole block at once. A
// robust loss also has `with_width`. losses.cpp gives each its name.
#pragma once

#include <algorithm>
#include <cmath>

#include "objective/traits.hpp"

namespace condex::formulas {

struct Derivatives {
  double gradient;
  double curvature;
};

inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

struct SquaredError {
  static LossTraits traits() { return {.quadratic = true}; }
  static double value(double y, double f) { return 0.5 * (f - y) * (f - y); }
  static Derivatives derivatives(double y, double f, double /*mean*/) { return {f - y, 1}; }
};

struct SmoothedPinball;

// The pinball loss times `scale`; the absolute error is twice the pinball loss of the median.
struct Pinball {
  double level;
  double scale;

  // The automatic smoothing adds 1% to the spread of normal noise.
  LossTraits traits() const {
    return {.smooth = false, .robust = true, .quantile = level, .width_per_scale = 0.08};
  }
  SmoothedPinball with_width(double width) const;
  double value(double y, double f) const {
    return scale * std::max(level * (y - f), (1 - level) * (f - y));
  }
  Derivatives derivatives(double y, double f, double /*mean*/) const {
    return {scale * (f > y ? 1 - level : -level), 0};
  }
};

// The pinball loss convolved with a logistic density (He, Pan, Tan and Zhou, 2023).
struct SmoothedPinball {
  Pinball exact;
  double width;

  LossTraits traits() const {
    LossTraits smoothed = exact.traits();
    smoothed.smooth = true;
    smoothed.width = width;
    return smoothed;
  }
  SmoothedPinball with_width(double other) const { return {exact, other}; }
  double value(double y, double f) const {
    return exact.value(y, f) + exact.scale * width * softplus(-std::abs(f - y) / width);
  }
  Derivatives derivatives(double y, double f, double /*mean*/) const {
    const double above = 1 / (1 + std::exp((y - f) / width));
    return {exact.scale * (above - exact.level), exact.scale * above * (1 - above) / width};
  }
};

inline SmoothedPinball Pinball::with_width(double width) const { return {*this, width}; }

struct Huber {
  double delta;

  // The automatic delta is 95% efficient for normal residuals (Huber, 1981).
  LossTraits traits() const {
    return {.robust = true, .tail_slope = delta, .width = delta, .width_per_scale = 1.345};
  }
  static Huber with_width(double width) { return {width}; }
  double value(double y, double f) const {
    const double inner = std::min(std::abs(f - y), delta);
    return inner * (std::abs(f - y) - 0.5 * inner);
  }
  Derivatives derivatives(double y, double f, double /*mean*/) const {
    return {std::clamp(f - y, -delta, delta), std::abs(f - y) <= delta ? 1.0 : 0.0};
  }
};

struct Poisson {
  static LossTraits traits() { return {.link = Link::log}; }
  static double value(double y, double f) {
    return std::exp(f) - y + (y > 0 ? y * (std::log(y) - f) : 0);
  }
  static Derivatives derivatives(double y, double /*f*/, double mean) { return {mean - y, mean}; }
};

struct Gamma {
  static constexpr bool kPositiveTargets = true;

  static LossTraits traits() { return {.link = Link::log}; }
  static double value(double y, double f) { return y * std::exp(-f) + f - std::log(y) - 1; }
  static Derivatives derivatives(double y, double /*f*/, double mean) {
    return {1 - y / mean, y / mean};
  }
};

// For powers strictly between 1 and 2.
struct Tweedie {
  double power;

  static LossTraits traits() { return {.link = Link::log}; }
  double value(double y, double f) const {
    const double a = 1 - power;
    const double b = 2 - power;
    return std::pow(y, b) / (a * b) - y * std::exp(a * f) / a + std::exp(b * f) / b;
  }
  Derivatives derivatives(double y, double f, double mean) const {
    const double factor = std::exp((1 - power) * f);
    return {factor * (mean - y), factor * ((2 - power) * mean + (power - 1) * y)};
  }
};

// y is 0 or 1.
struct Logistic {
  static LossTraits traits() { return {.link = Link::logit, .classifies = true}; }
  // The loss is the softplus of this, which the caller takes for a whole block at once.
  static double wrong_logit(double y, double f) { return (1 - 2 * y) * f; }
  static Derivatives derivatives(double y, double /*f*/, double mean) {
    return {mean - y, mean * (1 - mean)};
  }
};

// y is 0 or 1. With more than two classes, each output sets one class against the rest.
struct SquaredHinge {
  static LossTraits traits() { return {.classifies = true}; }
  static double shortfall(double y, double f) { return std::max(0.0, 1 - (2 * y - 1) * f); }
  static double value(double y, double f) { return 0.5 * shortfall(y, f) * shortfall(y, f); }
  static Derivatives derivatives(double y, double f, double /*mean*/) {
    return {(1 - 2 * y) * shortfall(y, f), shortfall(y, f) > 0 ? 1.0 : 0.0};
  }
};

}  // namespace condex::formulas
