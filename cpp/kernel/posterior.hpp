// How sure a kernel model is of its score: the variance of a Gaussian process whose observations
// have each been moved to the nearest landmark. That needs one number for each landmark, where the
// solver's own factor would need their square, and is exact if every row is a landmark.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "linalg/matrix.hpp"
#include "model/model.hpp"

namespace condex {

// Each of these takes a model that is one kernel term.

// For each of the rows that are here.
std::vector<Index> nearest_landmarks(const Model& model, const Rows& rows,
                                     const Executor& executor);

// βᵀ K β for each output.
Vector squared_norms(const Model& model, const Executor& executor);

// The factored process, for a prior variance of one.
class Posterior {
 public:
  // `precisions` are those of the observations at each landmark, and may be zero. An intercept has
  // a flat prior.
  Posterior(Model model, const Vector& precisions, bool has_intercept, const Executor& executor);

  // At each row of the table. Rows are not clamped.
  Vector variances(const Table& table, const Executor& executor) const;

 private:
  Model model_;
  Encoder encoder_;
  // From some rows' encoded features, writes their variances.
  std::function<void(const double* features, std::span<double> out)> evaluate_;
};

}  // namespace condex
