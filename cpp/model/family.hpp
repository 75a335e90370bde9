// The family of distributions that a target has, one member for each row.
//
// A member has point masses at the bounds of its support, and a continuous part that is a mixture
// of normals on a latent scale. The mixture is placed so that the whole has the mean that is asked
// for. docs/distributions.md gives the formulas.
#pragma once

#include <cstdint>

#include "base/index.hpp"

namespace condex {

// The values that the continuous part takes, and so its latent scale.
enum class Domain : std::uint8_t {
  real,      // y itself
  positive,  // log y
  share,     // Φ⁻¹(y)
};

struct Support {
  Domain domain = Domain::real;
  // The rest describes -y.
  bool negated = false;
  // The continuous part is rounded up or down at random, in the way that keeps its mean. If it is
  // positive, it counts from one.
  bool whole = false;
  // Point masses.
  bool has_zero = false;
  bool has_one = false;
};

// Positions in the parameters that choose a member. Any finite values are valid.
struct Parameter {
  static constexpr Index kShift = 0;   // Moves the mean away from the one that is given.
  static constexpr Index kSpread = 1;  // The log of the mixture's unit of width.
  static constexpr Index kZero = 2;
  static constexpr Index kOne = 3;
  // Then, for each component but the first and relative to it: log odds, centre and log width.
  static constexpr Index kComponents = 4;
  static constexpr Index kPerComponent = 3;
};

struct Family {
  static constexpr Index kMaxComponents = 4;

  Support support;
  Index components = 1;
  // y is a total over an exposure, of claims that arrive at random.
  bool accumulates = false;
  // Limits on the mean for a unit of exposure, since a regression may stray out of the support.
  double min_rate = 0;
  double max_rate = 0;
  // On the latent scale.
  double min_width = 0;
  // One more component, which is rare and wide in every row. It stands for the errors that are too
  // rare to have been seen, and keeps a row that seems certain from being infinitely surprised.
  double guard_weight = 0;
  double guard_width = 0;

  Index parameters() const {
    return Parameter::kComponents + Parameter::kPerComponent * (components - 1);
  }
};

}  // namespace condex
