#include "explain/geometry.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/matrix.hpp"
#include "serving/packed.hpp"

namespace condex {
namespace {

constexpr Index kBlockRows = 64;

std::vector<double> landmark_spacings(const KernelExpansion& expansion,
                                      const PackedLandmarks<double>& packed,
                                      const Executor& executor) {
  std::vector<double> spacings(packed.count());
  executor.for_blocks({0, packed.count()}, kBlockRows, [&](Range block, int) {
    AlignedVector<double> squares(packed.padded());
    for (Index j = block.begin; j < block.end; ++j) {
      packed.evaluate({}, &expansion.landmarks[j * packed.dims()], 1, squares.data());
      const auto all = Eigen::ArrayXd::Map(squares.data(), packed.count());
      spacings[j] = std::sqrt((all > 0).select(all, kInfinity).minCoeff());
    }
  });
  return spacings;
}

// From the variances of the scaled features. It ignores covariance among one column's features.
std::vector<double> column_spreads(const KernelExpansion& expansion, Vector variances) {
  const Mahalanobis& metric = expansion.metric;
  if (!metric.mixing.empty()) {
    const auto mixing = Matrix::Map(metric.mixing.data(), metric.dims(), metric.features());
    variances.array() *= mixing.colwise().squaredNorm().transpose().array();
  }
  const Encoder& encoder = expansion.encoder;
  std::vector<double> spreads(encoder.width());
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const Range own = encoder.features_of(j);
    spreads[encoder[j].column] += variances.segment(own.begin, own.size()).sum();
  }
  encoder.schema().credit_inputs(spreads.data(), 1);
  spreads.resize(encoder.schema().width());
  for (double& spread : spreads) spread = std::sqrt(std::max(0.0, spread));
  return spreads;
}

// A row that a model clamps is still outside its data.
Encoder without_bounds(const Encoder& encoder) {
  std::vector encodings(encoder.encodings().begin(), encoder.encodings().end());
  for (ColumnEncoding& encoding : encodings) encoding.bounds = {};
  return {encoder.schema(), std::move(encodings)};
}

KernelGeometry geometry_of(const KernelExpansion& expansion, const Rows& rows,
                           const Executor& executor) {
  const PackedLandmarks<double> packed(expansion.landmarks, expansion.metric.dims());
  const Encoder encoder = without_bounds(expansion.encoder);
  std::vector<double> distances(rows.size());
  // The sums of the scaled features and of their squares.
  Matrix sums = Matrix::Zero(encoder.features(), 2);
  const auto measure = [&](Range block, Matrix& block_sums) {
    std::vector<double> row(rows.width());
    Vector buffer(sums.rows());
    Vector features(sums.rows());
    Vector point(packed.dims());
    AlignedVector<double> squares(packed.padded());
    block_sums.setZero(sums.rows(), 2);
    for (Index i = block.begin; i < block.end; ++i) {
      rows.read({i, i + 1}, row.data());
      const double* encoded =
          encoder.encode(row.data(), 1, buffer.data(), Encoder::Infinity::missing);
      expansion.metric.rescale(encoded, features.data());
      expansion.metric.apply(encoded, 1, point.data());
      block_sums.col(0) += features;
      block_sums.col(1) += features.cwiseAbs2();
      packed.evaluate({}, point.data(), 1, squares.data());
      distances[i] = std::sqrt(Vector::Map(squares.data(), packed.count()).minCoeff());
    }
  };
  executor.reduce_blocks<Matrix>(rows.all(), kBlockRows, measure,
                                 [&](const Matrix& block_sums) { sums += block_sums; });
  const Matrix means = sums / static_cast<double>(rows.size());
  return {.distances = std::move(distances),
          .spacings = landmark_spacings(expansion, packed, executor),
          .spreads = column_spreads(expansion, means.col(1) - means.col(0).cwiseAbs2())};
}

}  // namespace

std::vector<KernelGeometry> kernel_geometry(const Model& model, const Rows& rows,
                                            const Executor& executor) {
  std::vector<KernelGeometry> geometries;
  for (const Term& term : model.terms()) {
    if (const auto* kernel = std::get_if<KernelExpansion>(&term)) {
      geometries.push_back(geometry_of(*kernel, rows, executor));
    }
  }
  return geometries;
}

}  // namespace condex
