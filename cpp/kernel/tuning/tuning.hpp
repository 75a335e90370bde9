// Learns the kernel from the data: a scale for each feature, a mixing of the features where they
// are few, the smoothness, and a first guess at the penalty. The cost does not grow with the rows.
#pragma once

#include <optional>
#include <span>

#include "base/random.hpp"
#include "kernel/basis/features.hpp"
#include "serving/packed.hpp"

namespace condex {

struct TuningGoal {
  Mahalanobis metric;                // The starting point.
  bool learns_metric;                // Otherwise the metric is final.
  std::optional<KernelShape> shape;  // Unset: choose it.
  Index landmarks;                   // How many the final model may have.
  std::span<const Split> splits;     // The user's, which say what new rows will be like.
  bool ignores_drift;                // As in DesignOptions.
};

struct TunedKernel {
  Mahalanobis metric;
  KernelShape shape;
  // Noise variance over signal variance: for squared error, the penalty times the number of rows.
  double noise_ratio = 0.1;
  // The effective number of parameters that the data supports, if it was estimated.
  std::optional<double> freedom{};
  // The share of the working response's variance left unexplained on new rows, if estimated.
  std::optional<double> unexplained{};
};

TunedKernel tune_kernel(const FeatureSpace& features, const Dataset& data,
                        const WorkingResponse& response, const TuningGoal& goal, Random& random,
                        const Executor& executor);

}  // namespace condex
