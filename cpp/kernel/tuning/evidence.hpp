// Measures of how well a kernel suits a small batch, with their gradients in the metric and the
// noise. Each fits the batch by ridge regression on its landmarks: with K the kernel between
// landmarks and points and ρ the ratio of noise to signal variance,
//
//     A = K Kᵀ + ρ K_mm,   β = A⁻¹ K y.
//
// Outputs share ρ. Values are in nats, for one output.
#pragma once

#include "linalg/matrix.hpp"
#include "serving/packed.hpp"

namespace condex {

// Threads share out a batch's rows in parts of this many.
inline constexpr Index kPointsPerTask = 96;

// Points before the metric, one in each column, with outputs × points responses.
struct Observations {
  Matrix points;
  Matrix responses;
  Vector weights;  // Mean one.
};

struct Batch {
  Observations fitted;
  Observations held_out;  // May be empty.
  Matrix landmarks;
  // Added to the mean squared error, so that a perfect fit has a finite likelihood.
  double min_error = 1e-12;
};

struct KernelParameters {
  KernelShape shape;
  Vector log_scales;
  Matrix mixing;  // Applied after the scales. Empty for the identity.
  double log_noise;

  Matrix scaled(const Matrix& points) const;
  // Scaled, and then mixed.
  Matrix embed(const Matrix& points, const Executor& executor) const;
};

struct Evidence {
  double value = 0;
  // The value's gradient in each part of the KernelParameters.
  Vector log_scales;
  Matrix mixing;
  double log_noise = 0;

  double error = 0;  // The mean squared error on rows that were left out.
};

// All zeros, in the shapes of the parameters.
Evidence zero_gradient(const KernelParameters& parameters);

// Reads the model as a Gaussian process (the subset-of-regressors approximation). With the noise
// variance profiled out and Q = yᵀ(y - Kᵀβ),
//
//     -log p(y) = (n / 2) log Q + ½ log |A| - ½ log |ρ K_mm| + constant.
Evidence marginal_likelihood(const Batch& batch, const KernelParameters& parameters,
                             const Executor& executor);

// The `error` of leaving one row out, and nothing else.
Evidence leave_one_out(const Batch& batch, const KernelParameters& parameters,
                       const Executor& executor);

// (n / 2) log of the squared error on the n held-out rows. It is noisier, but does not assume that
// new rows are drawn like the fitted ones.
Evidence held_out_likelihood(const Batch& batch, const KernelParameters& parameters,
                             const Executor& executor);

}  // namespace condex
