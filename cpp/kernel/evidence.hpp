// The marginal likelihood of a small Nyström model, read as a Gaussian process (the
// subset-of-regressors approximation), and its gradient in the metric and the noise.
//
// With K the kernel between landmarks and points, ρ the ratio of noise to signal variance,
// A = K Kᵀ + ρ K_mm, β = A⁻¹ K y and Q = yᵀ(y - Kᵀβ), the noise variance is profiled out to leave
//
//     -log p(y) = (n / 2) log Q + ½ log |A| - ½ log |ρ K_mm| + constant.
//
// Outputs share ρ and the noise variance, and the value is for one output.
#pragma once

#include "linalg/matrix.hpp"
#include "model/packed.hpp"

namespace condex {

// Points before the metric, one in each column, with outputs × points responses.
struct Batch {
  Matrix points;
  Matrix landmarks;
  Matrix responses;
  Vector weights;  // Mean one.
};

struct KernelParameters {
  KernelShape shape;
  Vector log_scales;
  Matrix mixing;  // Applied after the scales. Empty for the identity.
  double log_noise;

  Matrix embed(const Matrix& points, const Executor& executor) const;
};

struct Evidence {
  double value = 0;  // -log p(y)
  // Its gradient in each part of the KernelParameters.
  Vector log_scales;
  Matrix mixing;
  double log_noise = 0;

  double leave_one_out = 0;  // The sum of squared leave-one-out residuals.
  double freedom = 0;        // The fit's effective number of parameters.
};

// Runs on the calling thread.
Evidence evidence(const Batch& batch, const KernelParameters& parameters);

}  // namespace condex
