// A penalized linear model for any loss, whose penalties are learnt with its coefficients.
//
// A ridge penalty is a normal prior. Newton steps on the coefficients alternate with Schall's
// (1991) update of the priors' variances, which climbs the marginal likelihood and holds no rows
// out. The updates see only the Hessian's diagonal blocks, so they are exact for one group of
// effects.
#pragma once

#include <vector>

#include "data/dataset.hpp"
#include "linear/design.hpp"

namespace condex::linear {

struct Prior {
  // A coefficient's variance over that of one row's noise, and so the inverse of a penalty.
  double variance;
  // If so, `variance` is a guess that counts as much as one coefficient that the data determines.
  bool learnt;
  // Each level then learns its own as well, with that of all the levels as its guess.
  bool by_level;
};

struct Solution {
  // The best constant, to which the features add.
  std::vector<double> intercept;
  Matrix coefficients;
};

// A row's weight says how many rows it counts as. A kinked loss is smoothed.
Solution fit(const Dataset& data, std::vector<Group> groups, const std::vector<Prior>& priors,
             const Executor& executor);

}  // namespace condex::linear
