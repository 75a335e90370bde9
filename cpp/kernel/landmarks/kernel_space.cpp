#include "kernel/landmarks/kernel_space.hpp"

#include <algorithm>

#include "base/resources.hpp"

namespace condex {
namespace {

Mahalanobis kernel_metric(const FeatureSpace& features, const Rows& rows, KernelShape shape,
                          const std::vector<double>& length_scales, const Executor& executor) {
  Mahalanobis metric = features.metric(/*standardize=*/false);
  if (length_scales.empty()) metric.set_unit(median_distance(features, rows, metric, executor));
  for (Index j = 0; !length_scales.empty() && j < rows.width(); ++j) {
    const Range own = features.encoder().features_of(j);
    std::fill_n(metric.scales.begin() + own.begin, own.size(), 1 / length_scales.at(j));
  }
  // Inner products, unlike distances, depend on the origin.
  if (shape == KernelShape::polynomial) std::ranges::fill(metric.centre, 0);
  return metric;
}

}  // namespace

KernelSpace::KernelSpace(const Rows& rows, KernelFunction function,
                         const std::vector<double>& length_scales, const Executor& executor)
    : features_(rows, executor),
      kernel_(features_, rows,
              kernel_metric(features_, rows, function.shape, length_scales, executor), function) {}

Landmarks KernelSpace::choose(LandmarkMethod method, Index count, std::uint64_t seed,
                              const Executor& executor) const {
  // Methods that ignore the kernel see only the ratios of its length scales, and centred points.
  Mahalanobis metric = kernel_.metric();
  if (!uses_kernel(method)) {
    const std::vector<double>& scales = kernel_.metric().scales;
    const double largest = std::ranges::max(scales);
    metric = features_.metric(/*standardize=*/false);
    for (Index f = 0; f < features(); ++f) metric.scales[f] *= scales[f] / largest;
  }
  Random random(seed);
  Landmarks landmarks = choose_landmarks({features_, kernel_.rows(), metric, kernel_.function()},
                                         method, count, random, executor);
  if (!landmarks.rows.empty()) {
    landmarks.points = encode(kernel_.rows().gather(landmarks.rows));
    return landmarks;
  }
  for (Index j = 0; j < landmarks.points.cols(); ++j) {
    for (Index f = 0; f < features(); ++f) {
      landmarks.points(f, j) = metric.centre[f] + landmarks.points(f, j) / metric.scales[f];
    }
  }
  return landmarks;
}

Matrix KernelSpace::encode(const Rows& rows) const {
  Matrix coded(rows.width(), rows.size());
  Matrix buffer(features(), rows.size());
  const double* encoded =
      features_.encoder().encode(rows.view(rows.all(), coded.data()), rows.size(), buffer.data());
  return Matrix::Map(encoded, features(), rows.size());
}

Matrix KernelSpace::points(const Matrix& encoded) const {
  if (encoded.rows() != features() || encoded.cols() == 0 || !encoded.allFinite()) {
    fail("landmarks must be rows of ", features(), " finite numbers");
  }
  Matrix result(features(), encoded.cols());
  kernel_.metric().apply(encoded.data(), encoded.cols(), result.data());
  return result;
}

void require_map_memory(Index landmarks, Index dims, std::string_view remedy) {
  const auto m = static_cast<double>(landmarks);
  // L⁻¹ and its packed copy, a covariance and its eigensolver's work, and a block of features;
  // the sampled and packed points.
  const double values = m * (6 * m + 1200) + (24 * m + 8192) * static_cast<double>(dims);
  require_memory(sizeof(double) * values, concat("a feature map with ", landmarks, " landmarks"),
                 remedy);
}

}  // namespace condex
