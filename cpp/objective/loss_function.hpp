// The part of an Objective that differs between losses.
#pragma once

#include <memory>
#include <stdexcept>

#include "base/index.hpp"
#include "objective/traits.hpp"

namespace condex {

// Rows as Objective's methods take them.
struct ScoredRows {
  const double* targets;
  const double* scores;
  Index rows;
  Index outputs;

  Index size() const { return rows * outputs; }
};

class LossFunction {
 public:
  virtual ~LossFunction() = default;

  virtual LossTraits traits() const = 0;
  virtual void derivatives(ScoredRows block, double* gradients, double* curvatures) const = 0;

  // One for each score.
  virtual void values(ScoredRows /*block*/, double* /*losses*/) const {
    throw std::logic_error("this loss has no value");
  }
  virtual std::shared_ptr<const LossFunction> with_width(double /*width*/) const {
    throw std::logic_error("this loss has no width");
  }
  // Whether a target of zero is outside the domain. The log link rules out negative ones.
  virtual bool needs_positive_targets() const { return false; }
};

}  // namespace condex
