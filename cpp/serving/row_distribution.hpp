// One row's distribution: a member of a Family. Fitting and serving both evaluate it here.
#pragma once

#include <utility>

#include "model/family.hpp"
#include "serving/normal_mixture.hpp"

namespace condex {

// What the model of the mean says about a row.
struct Expectation {
  double mean;
  // 1 if the model has none.
  double exposure;
  // The standard error of the mean, beyond that of rows like the training rows.
  double doubt;
};

// The mean for a unit of exposure, on a scale on which it is unbounded. For counts it is the whole
// mean, on which their shape depends.
double latent_rate(const Family& family, double mean, double exposure);

class RowDistribution {
 public:
  // There are family.parameters() of them.
  RowDistribution(const Family& family, Expectation expected, const double* parameters);

  double cdf(double y) const { return support_.negated ? at_least(-y) : at_most(y); }
  // P(Y < y)
  double below(double y) const { return support_.negated ? more_than(-y) : 1 - at_least(y); }
  // P(Y > y), which keeps its precision in the upper tail.
  double survival(double y) const { return support_.negated ? 1 - at_least(-y) : more_than(y); }
  // The log of a probability at a point mass, and else of a density. It is finite even outside the
  // support.
  double log_density(double y) const;
  double quantile(Level level) const;
  // Between these quantiles. Where an end's point mass reaches past its level, the other end gives
  // back as much, so that the interval holds no more than it must.
  std::pair<double, double> interval(Level low, Level high) const;
  // A random y, from a uniform number in (0, 1) and a standard normal one.
  double draw(double uniform, double normal) const;

  // A quadrature rule: E[g(Y)] is the sum of weights[i] · g(values[i]).
  static Index nodes(const Family& family);
  void quadrature(double* values, double* weights) const;

 private:
  void place_real(const Family& family, Expectation expected, const double* parameters);
  void place_positive(const Family& family, Expectation expected, const double* parameters);
  void place_share(const Family& family, Expectation expected, const double* parameters);
  // Makes the components, about a centre of zero. The rest is on the latent scale.
  void mix(const Family& family, const double* parameters, double unit, double guard_width,
           double doubt);
  void move(double distance);

  // These ignore `negated`.
  double at_most(double y) const;
  double at_least(double y) const { return more_than(y, true); }
  double more_than(double y, bool or_equal = false) const;
  double own_quantile(Level level) const;
  double supported_log_density(double y) const;
  double stray_log_density(double y) const;

  // Between the continuous part's values and the latent scale.
  double to_latent(double value) const;
  double from_latent(double latent) const;
  double continuous_log_density(double value) const;
  // The chances that the continuous part rounds to at most `k`, to more, and to just that.
  struct Rounded {
    double at_most;
    double more;
    double equal;
  };
  Rounded rounded(double k) const;
  // The number from which a rounded part counts.
  double origin() const { return support_.whole && support_.domain == Domain::positive ? 1 : 0; }

  Support support_;
  // The masses of zero, of one, and of the continuous part.
  double zero_ = 0;
  double one_ = 0;
  double rest_ = 1;
  double log_zero_ = 0;
  NormalMixture mixture_;
};

}  // namespace condex
