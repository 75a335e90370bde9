#include "kernel/posterior.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernel/basis/pairwise.hpp"
#include "linalg/cholesky.hpp"

namespace condex {
namespace {

constexpr Index kBlock = 1024;

Matrix landmarks_of(const KernelExpansion& kernel) {
  return Matrix::Map(kernel.landmarks.data(), kernel.metric.dims(), kernel.size());
}

// A clamped row would seem to lie at the edge of the data. These bounds stop only infinity.
Encoder with_widest_bounds(const Encoder& encoder) {
  constexpr double kMax = std::numeric_limits<double>::max();
  std::vector<ColumnEncoding> encodings(encoder.encodings().begin(), encoder.encodings().end());
  for (ColumnEncoding& encoding : encodings) {
    if (encoding.bounds != Bounds{}) encoding.bounds = {-kMax, kMax};
  }
  return {encoder.schema(), std::move(encodings)};
}

Matrix points_of(const Encoder& encoder, const Mahalanobis& metric, const Rows& rows, Range block) {
  Matrix coded(rows.width(), block.size());
  Matrix features(encoder.features(), block.size());
  Matrix points(metric.dims(), block.size());
  metric.apply(encoder.encode(rows.view(block, coded.data()), block.size(), features.data()),
               block.size(), points.data());
  return points;
}

}  // namespace

std::vector<Index> nearest_landmarks(const Model& model, const Rows& rows,
                                     const Executor& executor) {
  const auto& kernel = model.only_term<KernelExpansion>();
  const Matrix landmarks = landmarks_of(kernel);
  std::vector<Index> nearest;
  for (const Range block : rows.all().split(kBlock)) {
    const Matrix points = points_of(kernel.encoder, kernel.metric, rows, block);
    const std::vector<Index> own = nearest_landmarks(landmarks, points, executor).landmarks;
    nearest.insert(nearest.end(), own.begin(), own.end());
  }
  return nearest;
}

Vector squared_norms(const Model& model, const Executor& executor) {
  const auto& kernel = model.only_term<KernelExpansion>();
  const Matrix landmarks = landmarks_of(kernel);
  const auto beta = Matrix::Map(kernel.coefficients.data(), kernel.size(), kernel.outputs());
  const Matrix gram = pairwise(Profile::kernel(kernel.function()), landmarks, landmarks, executor);
  return multiply(gram, beta, executor).cwiseProduct(beta).colwise().sum().cwiseMax(0.0);
}

// With W the precisions and L Lᵀ = I + W½ K W½, the variance is 1 - ‖v‖² for v = L⁻¹ W½ k(x). An
// intercept adds (1 - u·v)² / ‖u‖², for u = L⁻¹ W½ 1 (Rasmussen and Williams, 2006, 3.24 and 2.42).
Vector posterior_variances(const Model& model, const Vector& precisions, bool has_intercept,
                           const Rows& rows, const Executor& executor) {
  const auto& kernel = model.only_term<KernelExpansion>();
  if (precisions.size() != kernel.size()) fail("each landmark needs a precision");
  const Profile profile = Profile::kernel(kernel.function());
  const Matrix landmarks = landmarks_of(kernel);
  const Vector roots = precisions.cwiseSqrt();
  const auto weighted_kernel = [&](const Matrix& points, const Vector& factors = {}) {
    Matrix values = pairwise(profile, landmarks, points, executor, factors);
    values.array().colwise() *= roots.array();
    return values;
  };
  Cholesky cholesky;
  cholesky.factor(
      [&](Matrix& matrix) {
        matrix = weighted_kernel(landmarks, roots);
        matrix.diagonal().array() += 1;
      },
      executor);
  Matrix constant = roots;
  cholesky.solve_triangular(constant, simd::Solve::forward, executor);
  const Encoder encoder = with_widest_bounds(kernel.encoder);
  Vector variances(rows.size());
  for (const Range block : rows.all().split(kBlock)) {
    Matrix solved = weighted_kernel(points_of(encoder, kernel.metric, rows, block));
    cholesky.solve_triangular(solved, simd::Solve::forward, executor);
    auto own = variances.segment(block.begin, block.size()).array();
    own = (1 - solved.colwise().squaredNorm().transpose().array()).max(0.0);
    if (has_intercept) {
      own += (1 - (solved.transpose() * constant.col(0)).array()).square() / constant.squaredNorm();
    }
  }
  return variances;
}

}  // namespace condex
