// The conditional distribution of y about a model's prediction: y = mean(x) + scale(x) · z.
//
// Two further models see the coded row with the mean after it. One gives the scale. The other gives
// the CDF of z at fixed knots, which is made monotone, joined by straight lines, and continued
// beyond the knots by exponential tails. Mass outside the target's support moves to its ends.
#pragma once

#include <span>
#include <vector>

#include "model/model.hpp"

namespace condex {

struct ResidualShape {
  std::vector<double> knots;  // Increasing values of z.
  // The mean distance of z beyond the first knot, and beyond the last.
  double lower_tail;
  double upper_tail;
  // The support of y. Either end may be infinite.
  double lowest;
  double highest;
};

class Distribution {
 public:
  // `calibration` holds the outlyingness of held-out rows. Throws InputError if the parts disagree.
  Distribution(Model scale, Model cdf, ResidualShape shape, std::vector<double> calibration);

  // The columns that the two models take: the first stage's, and the mean.
  Index width() const { return scale_.schema().width(); }
  const Model& scale() const { return scale_; }
  const Model& cdf() const { return cdf_; }
  const ResidualShape& shape() const { return shape_; }
  std::span<const double> calibration() const { return calibration_; }

  // The nominal coverage of the central interval that held `coverage` of the held-out rows: split
  // conformal prediction on the CDF's values (Chernozhukov, Wüthrich and Zhu, 2021).
  double nominal_coverage(double coverage) const;

 private:
  Model scale_;
  Model cdf_;
  ResidualShape shape_;
  std::vector<double> calibration_;
};

}  // namespace condex
