#include "kernel/tuning/design.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/resources.hpp"
#include "kernel/basis/pairwise.hpp"
#include "linalg/cholesky.hpp"

namespace condex {
namespace {

constexpr Index kMinLandmarks = 256;

Index largest_count(const Dataset& data, Index dims, const DesignOptions& options) {
  if (options.landmarks) return options.landmarks->size();
  if (options.n_landmarks) return std::min(*options.n_landmarks, data.total());
  const auto affordable = static_cast<Index>(28 * std::sqrt(static_cast<double>(data.total())));
  const Index narrow_enough =
      std::max(kMinLandmarks, options.max_coordinates / (dims + data.loss.outputs()));
  return std::min(
      {data.total(), options.max_landmarks, narrow_enough, std::max<Index>(affordable, 2000)});
}

// The fit's effective number of parameters, as far as a sample of `count` rows can show it.
double degrees_of_freedom(const FeatureSpace& features, const Rows& rows, const TunedKernel& kernel,
                          Index count, const Executor& executor) {
  const Matrix points = features.points(rows.sample(count), kernel.metric, executor);
  const auto size = static_cast<double>(points.cols());
  const double ridge = kernel.noise_ratio * size / static_cast<double>(rows.total());
  const Matrix values = pairwise(Profile::kernel(kernel.shape), points, points, executor);
  return size - ridge * factor_penalized(values, ridge, executor).inverse(executor).trace();
}

// A few landmarks for each effective parameter leave little to gain from more. A sample shows no
// more parameters than it has rows, so it grows until it is about that large itself.
Index sufficient_count(const FeatureSpace& features, const Rows& rows, const TunedKernel& kernel,
                       Index largest, const Executor& executor) {
  constexpr double kPerParameter = 3.5;
  for (Index count = kMinLandmarks; count < largest;) {
    const auto wanted = static_cast<Index>(
        kPerParameter * degrees_of_freedom(features, rows, kernel, count, executor));
    if (2 * wanted < 3 * count) return std::max(wanted, count);
    count = wanted;
  }
  return std::numeric_limits<Index>::max();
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
  // Also each output's scores and derivatives on the rows that are sampled.
  const Index sampled = std::min<Index>(data.total(), 16384);
  const double values =
      m * (3 * m + 4608 + static_cast<double>(20 * dims + 24 * data.loss.outputs())) +
      static_cast<double>(4 * sampled * data.loss.outputs());
  require_memory(sizeof(double) * values, concat("a kernel model with ", landmarks, " landmarks"),
                 "lower n_landmarks, or use fewer columns or classes");
}

Design design_kernel(const FeatureSpace& features, const Dataset& data,
                     const WorkingResponse& response, const KernelSplits& splits,
                     const DesignOptions& options, const std::optional<Tuning>& earlier,
                     std::uint64_t seed, const Executor& executor) {
  Index count = largest_count(data, features.size(), options);
  require_solver_memory(data, features.size(), options);
  Random random(seed);
  TunedKernel kernel{.metric = starting_metric(features, options),
                     .shape = options.shape.value_or(KernelShape::matern32)};
  const auto tune = [&] {
    constexpr Index kMinRows = 8;
    const bool learns_metric = options.scale_rule == ScaleRule::learnt;
    if ((!learns_metric && options.shape) || data.total() < kMinRows) return;
    const TuningGoal goal{kernel.metric, learns_metric,         options.shape, count,
                          splits,        options.ignores_drift, earlier,       options.stands_in};
    kernel = tune_kernel(features, data, response, goal, random, executor);
  };

  // The median rule needs the landmarks first. Otherwise they are placed in the tuned metric.
  if (options.scale_rule != ScaleRule::median) tune();
  if (!options.n_landmarks && !options.landmarks && kernel.tuning) {
    std::optional<Index>& enough = kernel.tuning->landmarks;
    if (!enough) enough = sufficient_count(features, data.rows, kernel, count, executor);
    count = std::min(count, *enough);
    // Any other loss pays for a Gram at every few Newton steps.
    constexpr double kCurvedShare = 0.6;
    const auto fewer = static_cast<Index>(kCurvedShare * static_cast<double>(count));
    if (!data.loss.traits().quadratic) count = std::min(count, std::max(kMinLandmarks, fewer));
  }
  constexpr Index kMinStandIn = 128;
  if (options.stands_in) count = std::min(count, std::max(kMinStandIn, count / 2));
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
          kernel.noise_ratio, std::move(kernel.tuning)};
}

}  // namespace condex
