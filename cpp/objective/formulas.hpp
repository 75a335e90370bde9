// One struct for each loss of a single target y and a single score f. `derivatives` also receives
// the mean, the inverse link of f, which the caller computes for a whole block at once.
#pragma once

#include <algorithm>
#include <cmath>

namespace condex::formulas {

struct Derivatives {
  double gradient;
  double curvature;
};

inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

struct SquaredError {
  static double value(double y, double f) { return 0.5 * (f - y) * (f - y); }
  static Derivatives derivatives(double y, double f, double /*mean*/) { return {f - y, 1}; }
};

// The pinball loss times `scale`; the absolute error is twice the pinball loss of the median.
struct Pinball {
  double level;
  double scale;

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

  double value(double y, double f) const {
    return exact.value(y, f) + exact.scale * width * softplus(-std::abs(f - y) / width);
  }
  Derivatives derivatives(double y, double f, double /*mean*/) const {
    const double above = 1 / (1 + std::exp((y - f) / width));
    return {exact.scale * (above - exact.level), exact.scale * above * (1 - above) / width};
  }
};

struct Huber {
  double delta;

  double value(double y, double f) const {
    const double inner = std::min(std::abs(f - y), delta);
    return inner * (std::abs(f - y) - 0.5 * inner);
  }
  Derivatives derivatives(double y, double f, double /*mean*/) const {
    return {std::clamp(f - y, -delta, delta), std::abs(f - y) <= delta ? 1.0 : 0.0};
  }
};

struct Poisson {
  static double value(double y, double f) {
    return std::exp(f) - y + (y > 0 ? y * (std::log(y) - f) : 0);
  }
  static Derivatives derivatives(double y, double /*f*/, double mean) { return {mean - y, mean}; }
};

struct Gamma {
  static double value(double y, double f) { return y * std::exp(-f) + f - std::log(y) - 1; }
  static Derivatives derivatives(double y, double /*f*/, double mean) {
    return {1 - y / mean, y / mean};
  }
};

// For powers strictly between 1 and 2.
struct Tweedie {
  double power;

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

// y is 0 or 1. Softmax has the same derivatives, output by output.
struct Logistic {
  // The loss is the softplus of this, which the caller takes for a whole block at once.
  static double wrong_logit(double y, double f) { return (1 - 2 * y) * f; }
  static Derivatives derivatives(double y, double /*f*/, double mean) {
    return {mean - y, mean * (1 - mean)};
  }
};

// y is 0 or 1. With more than two classes, each output sets one class against the rest.
struct SquaredHinge {
  static double shortfall(double y, double f) { return std::max(0.0, 1 - (2 * y - 1) * f); }
  static double value(double y, double f) { return 0.5 * shortfall(y, f) * shortfall(y, f); }
  static Derivatives derivatives(double y, double f, double /*mean*/) {
    return {(1 - 2 * y) * shortfall(y, f), shortfall(y, f) > 0 ? 1.0 : 0.0};
  }
};

}  // namespace condex::formulas
