// A few fixed rows on which a fit watches its own predictions.
#pragma once

#include "kernel/solver/row_operator.hpp"

namespace condex {

class Probe {
 public:
  // Samples the rows from `source`. The target's range is that of `training`.
  Probe(const Basis& basis, const Dataset& source, const Dataset& training,
        const Executor& executor);

  // outputs × rows, in float64.
  Matrix scores(const Matrix& coefficients) const;
  // The error of a float32 kernel in those scores. Up to 1 it is negligible beside their spread and
  // the noise.
  double float32_error(const Matrix& coefficients, const Matrix& scores) const;
  // A small model is quick in either precision, so it keeps all its digits.
  Precision serving_precision(const Matrix& coefficients, const Matrix& scores) const;

  // The largest change of a prediction, as a share of the target's range. Changes that are only
  // rounding count as zero.
  double move(const Matrix& scores_before, const Matrix& scores_after) const;

  // A spread of the residuals that ignores outliers.
  double residual_scale(const Matrix& scores) const;

 private:
  const Basis* basis_;
  Executor executor_;
  Dataset rows_;
  Outcomes outcomes_;
  double range_ = 1;
};

}  // namespace condex
