#include "kernel/tuning/design.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/resources.hpp"

namespace condex {
namespace {

constexpr Index kFewestLandmarks = 500;

Index largest_count(const Dataset& data, Index dims, const DesignOptions& options) {
  if (options.landmarks) return options.landmarks->size();
  if (options.n_landmarks) return std::min(*options.n_landmarks, data.total());
  const auto affordable = static_cast<Index>(28 * std::sqrt(static_cast<double>(data.total())));
  const Index narrow_enough = std::max(kFewestLandmarks, options.most_coordinates / dims);
  return std::min(
      {data.total(), options.most_landmarks, narrow_enough, std::max<Index>(affordable, 2000)});
}

// Several landmarks for each effective parameter leave little to gain from more.
Index sufficient_count(Index largest, double degrees_of_freedom) {
  constexpr double kPerParameter = 5;
  return std::min(
      largest, std::max(kFewestLandmarks, static_cast<Index>(kPerParameter * degrees_of_freedom)));
}

Mahalanobis starting_metric(const FeatureSpace& features, const DesignOptions& options) {
  Mahalanobis metric = features.metric(options.standardize);
  if (options.scale_rule != ScaleRule::given) return metric;
  for (Index j = 0; j < features.encoder().inputs(); ++j) {
    const Range own = features.encoder().features_of(j);
    for (Index f = own.begin; f < own.end; ++f) {
      metric.scales[f] = (options.standardize ? metric.scales[f] : 1) / options.length_scales.at(j);
    }
  }
  return metric;
}

Landmarks place_landmarks(const FeatureSpace& features, const Rows& rows, const TunedKernel& kernel,
                          const DesignOptions& options, Index count, Random& random,
                          const Executor& executor) {
  Mahalanobis metric = kernel.metric;
  if (options.landmarks) {
    return {distinct_points(features.points(*options.landmarks, metric, executor)), {}};
  }
  // The landmarks' median distance is not known yet, so a sampler that needs a scale gets the
  // rows'.
  const bool lacks_scale = options.scale_rule == ScaleRule::median && uses_kernel(options.method);
  const double median = lacks_scale ? median_distance(features, rows, metric, executor) : 1;
  metric.set_unit(median);
  Landmarks landmarks = choose_landmarks({features, rows, std::move(metric), kernel.shape},
                                         options.method, count, random, executor);
  landmarks.points *= median;
  return landmarks;
}

}  // namespace

void require_solver_memory(const Dataset& data, Index dims, const DesignOptions& options) {
  const Index landmarks = largest_count(data, dims, options);
  const auto m = static_cast<double>(landmarks);
  // K_mm, the Hessian and its factor; blocks of kernel values; sampled points; solver vectors.
  const double values =
      m * (3 * m + 4608 + static_cast<double>(20 * dims + 24 * data.loss.outputs()));
  require_memory(sizeof(double) * values, concat("a kernel model with ", landmarks, " landmarks"),
                 "lower n_landmarks, or use fewer columns or classes");
}

Design design_kernel(const FeatureSpace& features, const Dataset& data,
                     const WorkingResponse& response, const KernelSplits& splits,
                     const DesignOptions& options, std::uint64_t seed, const Executor& executor) {
  Index count = largest_count(data, features.size(), options);
  require_solver_memory(data, features.size(), options);
  Random random(seed);
  TunedKernel kernel{.metric = starting_metric(features, options),
                     .shape = options.shape.value_or(KernelShape::matern32)};
  const auto tune = [&] {
    constexpr Index kFewestRows = 8;
    const bool learns_metric = options.scale_rule == ScaleRule::learnt;
    if ((!learns_metric && options.shape) || data.total() < kFewestRows) return;
    const TuningGoal goal{kernel.metric, learns_metric, options.shape,
                          count,         splits,        options.ignores_drift};
    kernel = tune_kernel(features, data, response, goal, random, executor);
  };

  // The median rule needs the landmarks first. Otherwise they are placed in the tuned metric.
  if (options.scale_rule != ScaleRule::median) tune();
  if (!options.n_landmarks && kernel.degrees_of_freedom)
    count = sufficient_count(count, *kernel.degrees_of_freedom);
  executor.progress("landmarks", 0, 1);
  auto [landmarks, rows] =
      place_landmarks(features, data.rows, kernel, options, count, random, executor);
  if (options.scale_rule == ScaleRule::median) {
    const double median = median_distance(landmarks, executor);
    landmarks /= median;
    kernel.metric.set_unit(median);
    tune();
  }
  return {Basis(features, std::move(kernel.metric), kernel.shape, std::move(landmarks),
                std::move(rows)),
          kernel.noise_ratio};
}

}  // namespace condex
