// What a learner may know about a loss. Code outside this folder branches on these, never on names.
#pragma once

#include "objective/link.hpp"

namespace condex {

struct LossTraits {
  Link link = Link::identity;
  // Targets are class numbers.
  bool classifies = false;
  // Half the squared residual: the curvature is one, so a single Newton step is exact.
  bool quadratic = false;
  // The first derivative is continuous.
  bool smooth = true;
  // A row's Hessian is not diagonal: a step in one output changes the others' gradients.
  bool couples_outputs = false;
  // False if only the derivatives are known.
  bool has_value = true;
  // False if the derivatives must be asked for all local rows at once, on the calling thread.
  bool blockwise = true;

  // The loss grows only linearly in the residual. The fields below describe such a loss.
  bool robust = false;
  // The quantile of the residuals at which a fit starts.
  double quantile = 0.5;
  // The size of the gradient at a large residual, up to a constant factor.
  double tail_slope = 1;
  // The range of residuals over which the loss is curved: Huber's delta, or the smoothing of a
  // kink. Zero leaves it to the learner.
  double width = 0;
  // The automatic width, in robust standard deviations of the fit's residuals.
  double width_per_scale = 0;

  // The loss is not defined until it is given a width.
  bool needs_width() const { return robust && smooth && width == 0; }
  // A class's score only has to exceed one, and is no probability.
  bool has_margin() const { return classifies && link == Link::identity; }
};

}  // namespace condex
