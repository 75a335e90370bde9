#include "kernel/basis/basis.hpp"

#include <utility>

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

GramSums Basis::gram(const Rows& rows, std::span<const double> weights, const Matrix& responses,
                     const Executor& executor) const {
  constexpr Index kBlock = 512;
  constexpr Index kPart = 128;
  const auto roots = [&](Range block) -> Vector {
    return Vector::Map(weights.data() + block.begin, block.size()).cwiseSqrt();
  };
  // Writes a block's functions, times the roots of its weights.
  const auto fill = [&](Range block, MatrixRef out) {
    Matrix points(metric_.dims(), block.size());
    features_->embed(rows, block, metric_, points.data());
    pairwise(Profile::kernel(shape_), packed<double>(), points, out.topRows(size() - 1), Executor(),
             roots(block));
    out.bottomRows(1) = roots(block).transpose();
  };
  const auto cross = [&](Range block, const MatrixView& values, const Executor& within) {
    if (responses.rows() == 0) return Matrix(size(), 0);
    return multiply(values,
                    responses.middleCols(block.begin, block.size()) * roots(block).asDiagonal(),
                    within, Transposed::right);
  };
  GramSums sums{large_matrix(size(), size()), Matrix::Zero(size(), responses.rows())};
  executor.sized_for(static_cast<double>(sums.gram.size()))
      .for_blocks({0, size()}, 128, [&](Range cols, int) {
        sums.gram.middleCols(cols.begin, cols.size()).setZero();
      });
  constexpr Index kFitsInCache = 640;
  if (size() <= kFitsInCache) {
    // A small Gram has few tiles, so threads share out the rows instead.
    const Executor sized = executor.sized_for(kNanosecondsPerFlop *
                                              static_cast<double>(sums.gram.size() * rows.size()));
    const Range all = rows.all();
    sized.reduce_blocks<GramSums>(
        all, std::clamp<Index>(round_up(all.size() / 16, kPart), 2 * kPart, kBlock),
        [&](Range block, GramSums& own) {
          own.gram.resize(size(), size());
          own.gram.triangularView<Eigen::Lower>().setZero();
          own.cross.setZero(size(), responses.rows());
          Matrix values(size(), kPart);
          for (const Range part : block.split(kPart)) {
            const auto filled = values.leftCols(part.size());
            fill(part, filled);
            simd::loops().matrix.rank_update(output_tile(own.gram), 1, input_tile(filled));
            own.cross += cross(part, filled, Executor());
          }
        },
        [&](const GramSums& own) {
          for (Index j = 0; j < size(); ++j) {
            sums.gram.col(j).tail(size() - j) += own.gram.col(j).tail(size() - j);
          }
          sums.cross += own.cross;
        });
  } else {
    Matrix values = large_matrix(size(), kBlock);
    for (const Range block : rows.all().split(kBlock)) {
      executor.for_blocks(block, kBlock / 16, [&](Range part, int) {
        fill(part, values.middleCols(part.begin - block.begin, part.size()));
      });
      add_gram(sums.gram, 1, values.leftCols(block.size()), executor);
      sums.cross += cross(block, values.leftCols(block.size()), executor);
    }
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
