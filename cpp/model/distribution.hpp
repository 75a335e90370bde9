// The conditional distribution of y about a model's prediction.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "model/family.hpp"
#include "model/model.hpp"

namespace condex {

// A stretch of one column in which there were no training rows: a gap, or all that lies beyond one
// end. There the score has a standard error that grows with the distance from the data.
struct Hole {
  Index column;  // Of the coded row.
  // One of them may be infinite.
  double from;
  double to;
  double slope;
  double max_error;

  bool holds(double value) const { return from <= value && value <= to; }
  // At a value that it holds.
  double standard_error(double value) const;
};

// Boxes that hold the training rows, in a few columns. Each is scaled by the score's slope along
// it, so that a distance is an error of the score.
struct Region {
  static constexpr Index kMaxColumns = 4;

  std::vector<Index> columns;  // Of the coded row.
  std::vector<double> slopes;
  // For each box, its lower corner and then its upper one.
  std::vector<double> boxes;
  // Rows like the training rows are within this distance of a box.
  double margin = 0;
  double max_error = 0;

  // From a scaled point to the nearest box, or to any that is within the margin. It leaves out the
  // columns that are missing.
  double distance(const double* point) const;
  double standard_error(const double* point) const;
};

// How far ahead of the training rows a row is.
struct Horizon {
  Index column;
  double last;
  double unit;
};

// One of a row's inputs, held within bounds. A sum of ramps is piecewise linear.
struct Ramp {
  // The inputs: the latent rate, the log exposure, log(1 + horizon), and then each signal's score.
  static constexpr Index kRate = 0;
  static constexpr Index kExposure = 1;
  static constexpr Index kHorizon = 2;
  static constexpr Index kSignals = 3;

  Index input;
  double low;
  double high;
};

// A row's distribution is the member of a family whose parameters are linear in some ramps.
struct MixtureLaw {
  Family family;
  // Models of the same input columns that tell what the mean does not.
  std::vector<Model> signals;
  std::vector<Ramp> ramps;
  // family.parameters() for a constant, and then for each ramp.
  std::vector<double> coefficients;
  std::optional<Horizon> horizon;
  std::vector<Hole> holes;
  Region region;
};

// That of format version 1, which is read but no longer fitted: y = mean(x) + scale(x) · z.
//
// Both models see the input columns with the mean after them. `cdf` gives the CDF of z at the
// knots, which is made monotone, joined by straight lines, and continued by exponential tails.
struct KnotLaw {
  Model scale;
  Model cdf;
  std::vector<double> knots;  // Increasing values of z.
  // The mean distance of z beyond the first knot, and beyond the last.
  double lower_tail;
  double upper_tail;
  // Mass outside these moves to them. Either may be infinite.
  double lowest;
  double highest;
};

class Distribution {
 public:
  using Law = std::variant<KnotLaw, MixtureLaw>;

  // `calibration` holds, for some held-out rows, the least nominal coverage of a central interval
  // that held the row. Throws InputError if the parts disagree.
  Distribution(Law law, std::vector<double> calibration);

  const Law& law() const { return law_; }
  std::span<const double> calibration() const { return calibration_; }
  // The models that it runs besides that of the mean.
  std::vector<const Model*> stages() const;
  // Whether it can go with a mean that has this schema.
  bool suits(const Schema& schema) const;

  // The nominal coverage of the central interval that held `coverage` of the held-out rows: split
  // conformal prediction on the CDF's values (Chernozhukov, Wüthrich and Zhu, 2021).
  double nominal_coverage(double coverage) const;

 private:
  Law law_;
  std::vector<double> calibration_;
};

// Throws InputError if the fields contradict each other.
void check(const Family& family);

}  // namespace condex
