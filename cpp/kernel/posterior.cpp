#include "kernel/posterior.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/scratch.hpp"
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

// With W the precisions and L Lᵀ = I + W½ K W½, the variance is 1 - ‖v‖² for v = L⁻¹ W½ k(x). An
// intercept adds (1 - u·v)² / ‖u‖², for u = L⁻¹ W½ 1 (Rasmussen and Williams, 2006, 3.24 and 2.42).
template <class T>
class Variances {
 public:
  // `whitening` is the transpose of L⁻¹ W½.
  Variances(const KernelExpansion& kernel, const Matrix& whitening, bool has_intercept)
      : kernel_(kernel),
        landmarks_(kernel.landmarks, kernel.metric.dims()),
        whitening_(whitening.data(), kernel.size(), kernel.size(), landmarks_),
        constant_(whitening.colwise().sum().transpose().cast<T>()),
        intercept_variance_(has_intercept ? 1 / whitening.colwise().sum().squaredNorm() : 0) {}

  void operator()(const double* features, std::span<double> out) const {
    const Index rows = std::ssize(out);
    const Index size = kernel_.size();
    Scratch scratch;
    auto* points = scratch.take<T>(rows * landmarks_.dims());
    auto* values = scratch.take<T>(rows * landmarks_.padded());
    auto* whitened = scratch.take<T>(rows * size);
    kernel_.metric.apply(features, rows, points);
    const Profile profile = Profile::kernel(kernel_.function());
    whitening_.multiply(landmarks_.evaluate(profile, points, rows, values), whitened);
    for (Index i = 0; i < rows; ++i) {
      const auto v = Column::Map(whitened + i * size, size);
      const double unexplained = 1 - static_cast<double>(constant_.dot(v));
      out[i] = std::max(0.0, 1 - static_cast<double>(v.squaredNorm())) +
               unexplained * unexplained * intercept_variance_;
    }
  }

 private:
  using Column = Eigen::Matrix<T, Eigen::Dynamic, 1>;

  const KernelExpansion& kernel_;
  PackedLandmarks<T> landmarks_;
  PackedMatrix<T> whitening_;
  Column constant_;
  double intercept_variance_;
};

// Float32 errs by about 1e-6 in a variance, which must be little beside those at the landmarks.
// With B = L Lᵀ, that at landmark j is (1 - B⁻¹ⱼⱼ) / Wⱼ.
bool fits_float32(const Matrix& whitening, const Vector& precisions) {
  constexpr double kMinVariance = 1e-4;
  const auto weights = precisions.array();
  const auto variances = (1 - whitening.rowwise().squaredNorm().array() / weights) / weights;
  return (weights < 1 || variances >= kMinVariance).all();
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

Posterior::Posterior(Model model, const Vector& precisions, bool has_intercept,
                     const Executor& executor)
    : model_(std::move(model)),
      encoder_(with_widest_bounds(model_.only_term<KernelExpansion>().encoder)) {
  const auto& kernel = model_.only_term<KernelExpansion>();
  if (precisions.size() != kernel.size()) fail("each landmark needs a precision");
  const Matrix landmarks = landmarks_of(kernel);
  const Vector roots = precisions.cwiseSqrt();
  Cholesky cholesky;
  cholesky.factor(
      [&](Matrix& matrix) {
        matrix =
            pairwise(Profile::kernel(kernel.function()), landmarks, landmarks, executor, roots);
        matrix.array().colwise() *= roots.array();
        matrix.diagonal().array() += 1;
      },
      executor);
  Matrix whitening = roots.asDiagonal();
  cholesky.solve_triangular(whitening, simd::Solve::forward, executor);
  whitening.transposeInPlace();
  if (kernel.precision == Precision::float32 && fits_float32(whitening, precisions)) {
    evaluate_ = Variances<float>(kernel, whitening, has_intercept);
  } else {
    evaluate_ = Variances<double>(kernel, whitening, has_intercept);
  }
}

Vector Posterior::variances(const Table& table, const Executor& executor) const {
  const Rows rows(table, model_.schema());
  const auto size = static_cast<double>(model_.only_term<KernelExpansion>().size());
  Vector result(rows.size());
  executor.sized_for(kNanosecondsPerFlop * size * size * static_cast<double>(rows.size()))
      .for_blocks(rows.all(), PackedMatrix<float>::kTilePoints, [&](Range tile, int) {
        Scratch scratch;
        const double* coded = rows.view(tile, scratch.take<double>(tile.size() * rows.width()));
        auto* buffer = scratch.take<double>(tile.size() * encoder_.features());
        evaluate_(encoder_.encode(coded, tile.size(), buffer),
                  std::span(result.data() + tile.begin, tile.size()));
      });
  return result;
}

}  // namespace condex
