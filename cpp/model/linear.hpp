// A weighted sum of encoded features. Unlike a forest or a kernel, it runs on past the data.
//
// An infinite number that no bound stops counts as missing, so the sum stays finite.
#pragma once

#include <span>
#include <vector>

#include "data/encoder.hpp"

namespace condex {

// A line in one number for each level of a category, such as a trend for each series of a panel.
struct Slopes {
  Index number;
  Index category;
  double centre;
  // The slope for each output, level after level, and last for a missing level.
  std::vector<double> table;
  Bounds bounds{};

  // What the slopes multiply in this coded row: zero if the number is missing.
  double distance(const double* row) const {
    const double value = bounds(row[number]);
    return std::isfinite(value) ? value - centre : 0;
  }
  std::span<const double> of(const double* row, Index outputs) const {
    const Index slot = level_slot(row[category], std::ssize(table) / outputs - 1);
    return std::span(table).subspan(slot * outputs, outputs);
  }
};

// (features - centre) · coefficients, plus the slopes.
struct Linear {
  Encoder encoder;
  Index outputs;
  std::vector<double> centre;
  std::vector<double> coefficients;  // One for each output, feature after feature.
  std::vector<Slopes> slopes;

  // Throws InputError unless the parts agree with each other and with the encoder's schema.
  void check() const;
};

}  // namespace condex
