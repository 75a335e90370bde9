// Principal and canonical components of features that arrive in blocks of rows. Memory is quadratic
// in the number of features, whatever the number of rows.
#pragma once

#include "linalg/eigenpairs.hpp"

namespace condex {

// Its methods are called only on the thread that started the job.
class FeatureRows {
 public:
  virtual ~FeatureRows() = default;

  virtual const Team& team() const { return Team::of_one(); }
  // Those that are here.
  virtual Index rows() const = 0;
  virtual Index size() const = 0;
  // size() × block.size()
  virtual Matrix features(Range block, const Executor& executor) const = 0;
};

// Those of two sets of rows merge: take each about the mean of both, and add the covariances in
// proportion to the rows.
struct FeatureMoments {
  double rows;
  Vector mean;
  Matrix covariance;
};

// Over the rows of the whole team.
FeatureMoments moments_of(const FeatureRows& features, const Executor& executor);
FeatureMoments merged(FeatureMoments a, FeatureMoments b, const Executor& executor);

// Component c of a row is directions.col(c) · (features - mean). A component that the features
// cannot supply has a zero direction and a zero value.
struct Components {
  Vector mean;
  Matrix directions;
  Vector values;
};

// Unit directions, with their variances as the values.
Components principal_components(FeatureMoments moments, Index count, const Executor& executor);
// The same from the mean and the covariance's leading eigenpairs.
Components principal_components(Vector mean, const Eigenpairs& pairs, Index count);

// Components of unit variance, with the regularized correlations as the values.
struct CanonicalComponents {
  Components x;
  Components y;
  Vector correlations;  // Of each pair on the rows, without the penalty.
};

// On the rows that are here, maximizes aᵀ C_xy b subject to aᵀ (C_xx + penalty · I) a = bᵀ (C_yy +
// penalty · I) b = 1.
CanonicalComponents canonical_components(const FeatureRows& x, const FeatureRows& y, Index count,
                                         double penalty, const Executor& executor);

}  // namespace condex
