// Learns the kernel from the data: a scale for each feature, a mixing of the features where they
// are few, the smoothness, and a first guess at the penalty. The cost does not grow with the rows.
#pragma once

#include <optional>
#include <vector>

#include "base/random.hpp"
#include "data/splits.hpp"
#include "kernel/basis/features.hpp"
#include "kernel/tuning/evidence.hpp"

namespace condex {

struct KernelSplits {
  // Their held-out rows choose the penalty, and the last's choose between two metrics.
  std::vector<Split> judges;
  // Their held-out rows show what new rows will be like, and a metric is fitted to predict them.
  std::vector<Split> teachers;
  // Held-out rows are like the others. There are then no teachers, and leaving one row out is
  // valid.
  bool random;
};

// The first half of tuning: the shape and rough scales. They are relative to the starting metric,
// so they suit other rows of the table. A mixing matrix remembers its rows, and is not passed on.
struct Tuning {
  KernelParameters parameters;
  // Each column's features. Other rows may have more or fewer indicators of missing values.
  std::vector<Range> features;
  // How many landmarks suffice, once the design has found that out.
  std::optional<Index> landmarks{};
  // Where there were teachers: the parameters that their rows led to.
  std::optional<KernelParameters> taught{};
};

struct TuningGoal {
  Mahalanobis metric;                // The starting point.
  bool learns_metric;                // Otherwise the metric is final.
  std::optional<KernelShape> shape;  // Unset: choose it.
  Index landmarks;                   // How many the final model may have.
  const KernelSplits& splits;
  bool ignores_drift;                    // As in DesignOptions.
  const std::optional<Tuning>& earlier;  // Replaces the first half.
  bool stands_in;                        // As in DesignOptions.
};

struct TunedKernel {
  Mahalanobis metric;
  KernelShape shape;
  // Noise variance over signal variance: for squared error, the penalty times the number of rows.
  double noise_ratio = 0.1;
  std::optional<Tuning> tuning{};
};

TunedKernel tune_kernel(const FeatureSpace& features, const Dataset& data,
                        const WorkingResponse& response, const TuningGoal& goal, Random& random,
                        const Executor& executor);

}  // namespace condex
