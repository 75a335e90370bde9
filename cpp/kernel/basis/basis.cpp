#include "kernel/basis/basis.hpp"

#include <algorithm>
#include <utility>

#include "base/scratch.hpp"
#include "kernel/basis/pairwise.hpp"

namespace condex {

Basis::Basis(const FeatureSpace& features, Mahalanobis metric, KernelFunction shape,
             Matrix landmarks, std::vector<Index> rows)
    : features_(&features),
      metric_(std::move(metric)),
      shape_(shape),
      landmarks_(std::move(landmarks)),
      rows_(std::move(rows)),
      packed_({values_of(landmarks_), landmarks_.rows()},
              {values_of(landmarks_), landmarks_.rows()}) {}

Basis::Basis(const FeatureSpace& features, const KernelExpansion& expansion)
    : Basis(features, expansion.metric, expansion.function(),
            Matrix::Map(expansion.landmarks.data(), expansion.metric.dims(), expansion.size()),
            expansion.landmark_rows) {}

void Basis::evaluate(const MatrixView& points, MatrixRef out, const Executor& executor) const {
  pairwise(Profile::kernel(shape_), packed<double>(), points, out.topRows(size() - 1), executor);
  out.bottomRows(1).setOnes();
}

Matrix Basis::evaluate(const Rows& rows, const Executor& executor) const {
  Matrix values = large_matrix(size(), rows.size());
  evaluate(features_->points(rows, metric_, executor), values, executor);
  return values;
}

void Basis::add_to_gram(GramSums& sums, const Rows& rows, Range range,
                        std::span<const double> weights, const Matrix& responses,
                        const Executor& executor) const {
  const auto supply = [&](Range block, const Executor& within, FactorColumns::Take take) {
    const auto work = [&](Range part, Matrix& cross) {
      const Range own{range.begin + part.begin, range.begin + part.end};
      const Vector roots = Vector::Map(&weights[own.begin], own.size()).cwiseSqrt();
      Matrix points(metric_.dims(), own.size());
      features_->embed(rows, own, metric_, points.data());
      Scratch scratch;
      auto values = Matrix::Map(scratch.take<double>(size() * own.size()), size(), own.size());
      pairwise(Profile::kernel(shape_), packed<double>(), points, values.topRows(size() - 1),
               Executor(), roots);
      values.bottomRows(1) = roots.transpose();
      take(part.begin, values);
      cross =
          responses.rows() == 0
              ? Matrix(size(), 0)
              : multiply(values, responses.middleCols(own.begin, own.size()) * roots.asDiagonal(),
                         Executor(), Transposed::right);
    };
    within.reduce_blocks<Matrix>(block, FactorColumns::kPart, work,
                                 [&](const Matrix& cross) { sums.cross += cross; });
  };
  add_gram(sums.gram, 1, FactorColumns{range.size(), supply}, executor);
}

GramSums Basis::gram(const Rows& rows, std::span<const double> weights, const Matrix& responses,
                     const Executor& executor) const {
  GramSums sums{large_matrix(size(), size()), Matrix::Zero(size(), responses.rows())};
  executor.sized_for(static_cast<double>(sums.gram.size()))
      .for_blocks({0, size()}, 128, [&](Range cols, int) {
        sums.gram.middleCols(cols.begin, cols.size()).setZero();
      });
  if (size() > kSmallGram) {
    add_to_gram(sums, rows, rows.all(), weights, responses, executor);
  } else {
    // Threads share out the rows instead of the tiles.
    const Index block_size = std::clamp<Index>(round_up(rows.size() / 16, 128), 256, 1024);
    executor.sized_for(kNanosecondsPerFlop * static_cast<double>(sums.gram.size() * rows.size()))
        .reduce_blocks<GramSums>(
            rows.all(), block_size,
            [&](Range block, GramSums& own) {
              own.gram.resize(size(), size());
              own.gram.triangularView<Eigen::Lower>().setZero();
              own.cross.setZero(size(), responses.rows());
              add_to_gram(own, rows, block, weights, responses, Executor());
            },
            [&](const GramSums& own) {
              for (Index j = 0; j < size(); ++j) {
                sums.gram.col(j).tail(size() - j) += own.gram.col(j).tail(size() - j);
              }
              sums.cross += own.cross;
            });
  }
  sum_lower_over(rows.team(), sums.gram);
  if (responses.rows() > 0) sum_over(rows.team(), sums.cross);
  mirror_lower(sums.gram, executor);
  return sums;
}

Matrix Basis::norm_matrix(const Executor& executor) const {
  Matrix norm = large_matrix(size(), size());
  evaluate(landmarks_, norm.leftCols(size() - 1), executor);
  // Rounding leaves a smooth kernel's matrix slightly indefinite, and so J without a minimum.
  norm.diagonal().array() += 1e-12 + 1e-15 * static_cast<double>(size());
  norm.bottomRows(1).setZero();
  norm.rightCols(1).setZero();
  return norm;
}

KernelExpansion Basis::expansion(const Matrix& coefficients, Precision precision) const {
  const auto copy = [](const Matrix& matrix) {
    return std::vector<double>(matrix.data(), matrix.data() + matrix.size());
  };
  return {features_->encoder(), metric_,
          shape_.shape,         precision,
          copy(landmarks_),     copy(coefficients.topRows(size() - 1)),
          shape_.polynomial,    rows_};
}

Model Basis::model(const Schema& schema, const Head& head, const Matrix& coefficients,
                   Precision precision) const {
  const Vector intercept = coefficients.bottomRows(1).transpose();
  return {schema, head, {intercept.begin(), intercept.end()}, expansion(coefficients, precision)};
}

}  // namespace condex
