// Everything about a kernel model that is settled before its coefficients: the metric, the kernel's
// shape and the landmarks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernel/basis/basis.hpp"
#include "kernel/landmarks/landmarks.hpp"
#include "kernel/tuning/tuning.hpp"

namespace condex {

enum class ScaleRule : std::uint8_t { learnt, median, given };

// Whatever is unset is chosen from the data.
struct DesignOptions {
  std::optional<KernelShape> shape = KernelShape::matern32;
  std::optional<Index> n_landmarks;
  // Caps on the count that is chosen when `n_landmarks` is unset, and on it times the features
  // and outputs.
  Index max_landmarks = 4000;
  Index max_coordinates = 4'000'000;
  // The model only stands in for the final one, to be judged. It takes half the landmarks,
  // and is tuned and solved less finely.
  bool stands_in = false;
  LandmarkMethod method = LandmarkMethod::kmeans;
  std::optional<Rows> landmarks;  // In place of the method and the count.
  ScaleRule scale_rule = ScaleRule::learnt;
  std::vector<double> length_scales;  // If given: one for each input column.
  bool standardize = true;
  // Whether a learnt metric leaves to other terms a feature, such as the date, that runs on from
  // the user's training rows into the held-out ones.
  bool ignores_drift = false;
};

struct Design {
  Basis basis;
  // A guess at the penalty times the number of rows, for a loss of unit curvature.
  double noise_ratio;
  std::optional<Tuning> tuning;
};

// Throws MemoryLimitError if a solve on this many features cannot fit.
void require_solver_memory(const Dataset& data, Index dims, const DesignOptions& options);

// `earlier` is from a design with these options on other rows of the table, and shortens tuning.
Design design_kernel(const FeatureSpace& features, const Dataset& data,
                     const WorkingResponse& response, const KernelSplits& splits,
                     const DesignOptions& options, const std::optional<Tuning>& earlier,
                     std::uint64_t seed, const Executor& executor);

}  // namespace condex
