#include "explain/quadrature.hpp"

#include <cmath>
#include <numbers>
#include <utility>

namespace condex {
namespace {

struct ValueAndSlope {
  double value;
  double slope;
};

ValueAndSlope legendre_polynomial(Index degree, double x) {
  double previous = 1;
  double value = x;
  for (Index step = 2; step <= degree; ++step) {
    const auto k = static_cast<double>(step);
    previous = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * previous) / k);
  }
  return {value, static_cast<double>(degree) * (x * value - previous) / (x * x - 1)};
}

}  // namespace

Quadrature gauss_legendre(Index count) {
  constexpr int kNewtonSteps = 6;  // The first guess has two digits, and each step doubles them.
  Quadrature rule;
  for (Index i = 0; i < count; ++i) {
    double root = std::cos(std::numbers::pi * (static_cast<double>(i) + 0.75) /
                           (static_cast<double>(count) + 0.5));
    for (int step = 0; step < kNewtonSteps; ++step) {
      const auto [value, slope] = legendre_polynomial(count, root);
      root -= value / slope;
    }
    const double slope = legendre_polynomial(count, root).slope;
    rule.points.push_back((1 - root) / 2);
    rule.weights.push_back(1 / ((1 - root * root) * slope * slope));
  }
  return rule;
}

}  // namespace condex
