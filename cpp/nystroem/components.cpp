#include "nystroem/components.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.hpp"
#include "linalg/cholesky.hpp"

namespace condex {
namespace {

// Sums are taken about the first block's mean, so that a large mean does not swamp the variance.
FeatureMoments moments_of(Index rows, FunctionRef<Matrix(Range)> features,
                          const Executor& executor) {
  constexpr Index kBlock = 1152;
  Vector origin;
  Vector sum;
  Matrix squares;
  for (const Range range : Range{0, rows}.split(kBlock)) {
    Matrix block = features(range);
    if (range.begin == 0) {
      origin = block.rowwise().mean();
      sum.setZero(block.rows());
      squares.setZero(block.rows(), block.rows());
    }
    for (Index i = 0; i < block.cols(); ++i) sum += (block.col(i) -= origin);
    add_gram(squares, 1 / static_cast<double>(rows), block, executor);
  }
  const Vector shift = sum / static_cast<double>(rows);
  add_gram(squares, -1, shift, executor);
  mirror_lower(squares, executor);
  return {static_cast<double>(rows), origin + shift, std::move(squares)};
}

// These rows' part in the lower triangle of the covariance of `rows` rows with the given mean.
Matrix share_of_covariance(FeatureMoments part, double rows, const Vector& mean,
                           const Executor& executor) {
  add_gram(part.covariance, 1, part.mean - mean, executor);
  part.covariance *= part.rows / rows;
  return std::move(part.covariance);
}

void scale_to_unit_variance(Matrix& directions, const MatrixView& covariance,
                            const Executor& executor) {
  const Matrix images = multiply(covariance, directions, executor);
  for (Index c = 0; c < directions.cols(); ++c) {
    const double variance = directions.col(c).dot(images.col(c));
    directions.col(c) *= variance > 0 ? 1 / std::sqrt(variance) : 0;
  }
}

// The first `count` pairs, with zeros for those that are missing or whose value is not above
// `min_value`.
Components padded(Vector mean, const Eigenpairs& pairs, Index count, double min_value) {
  Components components{std::move(mean), Matrix::Zero(pairs.vectors.rows(), count),
                        Vector::Zero(count)};
  for (Index c = 0; c < std::min(count, pairs.values.size()) && pairs.values[c] > min_value; ++c) {
    components.directions.col(c) = pairs.vectors.col(c);
    components.values[c] = pairs.values[c];
  }
  return components;
}

}  // namespace

FeatureMoments moments_of(const FeatureRows& features, const Executor& executor) {
  FeatureMoments own = moments_of(
      features.rows(), [&](Range block) { return features.features(block, executor); }, executor);
  const Team& team = features.team();
  if (!team.has_others()) return own;
  const double rows = team.total(own.rows);
  Matrix mean = own.rows / rows * own.mean;
  sum_over(team, mean);
  Matrix covariance = share_of_covariance(std::move(own), rows, mean, executor);
  sum_lower_over(team, covariance);
  mirror_lower(covariance, executor);
  return {rows, mean, std::move(covariance)};
}

FeatureMoments merged(FeatureMoments a, FeatureMoments b, const Executor& executor) {
  if (a.mean.size() != b.mean.size()) fail("the moments are of different features");
  const double rows = a.rows + b.rows;
  const Vector mean = a.mean + b.rows / rows * (b.mean - a.mean);
  Matrix covariance = share_of_covariance(std::move(a), rows, mean, executor);
  covariance += share_of_covariance(std::move(b), rows, mean, executor);
  mirror_lower(covariance, executor);
  return {rows, mean, std::move(covariance)};
}

Components principal_components(Vector mean, const Eigenpairs& pairs, Index count) {
  const double rounding = std::max(1e-14 * pairs.values[0], 1e-24 * mean.squaredNorm());
  return padded(std::move(mean), pairs, count, rounding);
}

Components principal_components(FeatureMoments moments, Index count, const Executor& executor) {
  const Eigenpairs pairs = leading_eigenpairs(std::move(moments.covariance),
                                              std::min(count, moments.mean.size()), executor);
  return principal_components(std::move(moments.mean), pairs, count);
}

CanonicalComponents canonical_components(const FeatureRows& x, const FeatureRows& y, Index count,
                                         double penalty, const Executor& executor) {
  if (x.rows() != y.rows()) fail("X has ", x.rows(), " rows, and y has ", y.rows());
  const Index p = x.size();
  const Index q = y.size();
  const auto stacked = [&](Range block) {
    Matrix both(p + q, block.size());
    both.topRows(p) = x.features(block, executor);
    both.bottomRows(q) = y.features(block, executor);
    return both;
  };
  const FeatureMoments moments = moments_of(x.rows(), stacked, executor);
  const MatrixView xx = moments.covariance.topLeftCorner(p, p);
  const MatrixView yy = moments.covariance.bottomRightCorner(q, q);
  const MatrixView yx = moments.covariance.bottomLeftCorner(q, p);
  const Cholesky x_factor = factor_penalized(xx, penalty, executor);
  const Cholesky y_factor = factor_penalized(yy, penalty, executor);

  // The components are the singular pairs of the coupling L_x⁻¹ C_xy L_y⁻ᵀ.
  Matrix coupling = yx;
  y_factor.solve_triangular(coupling, simd::Solve::forward, executor);
  coupling.transposeInPlace();
  x_factor.solve_triangular(coupling, simd::Solve::forward, executor);
  Matrix squared = Matrix::Zero(p, p);
  add_gram(squared, 1, coupling, executor);
  mirror_lower(squared, executor);
  const Eigenpairs pairs =
      leading_eigenpairs(std::move(squared), std::min({count, p, q}), executor);

  Components left =
      padded(moments.mean.head(p), pairs, count, std::max(1e-13 * pairs.values[0], 1e-24));
  left.values = left.values.cwiseSqrt();
  Components right{moments.mean.tail(q),
                   multiply(coupling, left.directions, executor, Transposed::left), left.values};
  x_factor.solve_triangular(left.directions, simd::Solve::backward, executor);
  y_factor.solve_triangular(right.directions, simd::Solve::backward, executor);
  scale_to_unit_variance(left.directions, xx, executor);
  scale_to_unit_variance(right.directions, yy, executor);
  Vector correlations =
      right.directions.cwiseProduct(multiply(yx, left.directions, executor)).colwise().sum();
  return {std::move(left), std::move(right), std::move(correlations)};
}

}  // namespace condex
