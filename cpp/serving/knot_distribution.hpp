// One row's distribution in a model of format version 1. It answers as RowDistribution does.
#pragma once

#include <span>
#include <utility>

#include "model/distribution.hpp"
#include "serving/normal_mixture.hpp"

namespace condex {

class KnotDistribution {
 public:
  static constexpr Index kNodes = 500;

  // `levels` holds an estimate of the CDF at each knot. It is repaired in place, and must outlive
  // this object.
  KnotDistribution(const KnotLaw& law, double mean, double scale, std::span<double> levels);

  double cdf(double y) const;
  // Throws InputError, since straight lines between noisy knots make no usable density.
  [[noreturn]] static double log_density(double y);
  double quantile(Level level) const;
  std::pair<double, double> interval(Level low, Level high) const {
    return {quantile(low), quantile(high)};
  }
  double draw(double uniform, double /*normal*/) const { return quantile(Level(uniform)); }
  void quadrature(double* values, double* weights) const;

 private:
  const KnotLaw* law_;
  double mean_;
  double scale_;
  std::span<const double> levels_;
};

}  // namespace condex
