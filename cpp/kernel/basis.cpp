#include "kernel/basis.hpp"

#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "kernel/pairwise.hpp"

namespace condex {

Basis::Basis(const FeatureSpace& features, Metric metric, KernelFunction shape, Matrix landmarks,
             std::vector<Index> rows)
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

Matrix Basis::gram(const Rows& rows, std::span<const double> weights,
                   const Executor& executor) const {
  constexpr Index kBlock = 512;
  // Writes a block's functions, times the roots of its weights.
  const auto fill = [&](Range block, MatrixRef out, const Executor& within) {
    Matrix points(metric_.dims(), block.size());
    features_->embed(rows, block, metric_, points.data());
    evaluate(points, out, within);
    for (Index i = 0; i < block.size(); ++i) out.col(i) *= std::sqrt(weights[block.begin + i]);
  };
  Matrix gram = large_matrix(size(), size());
  gram.setZero();
  constexpr Index kFitsInCache = 640;
  if (size() <= kFitsInCache) {
    // A small Gram has few tiles, so threads share out the rows instead.
    const Executor sized =
        executor.sized_for(kNanosecondsPerFlop * static_cast<double>(gram.size() * rows.size()));
    std::vector<Matrix> partial(sized.threads());
    sized.reduce_blocks(
        rows.all(), kBlock / 2,
        [&](Range block, int thread) {
          Matrix values(size(), block.size());
          fill(block, values, Executor());
          partial[thread].setZero(size(), size());
          simd::loops().matrix.rank_update(output_tile(partial[thread]), 1, input_tile(values));
        },
        [&](Range, int thread) { gram.triangularView<Eigen::Lower>() += partial[thread]; });
  } else {
    Matrix values = large_matrix(size(), kBlock);
    for (Index b = 0; b < rows.all().blocks(kBlock); ++b) {
      const Range block = rows.all().block(b, kBlock);
      executor.for_blocks(block, kBlock / 16, [&](Range part, int) {
        fill(part, values.middleCols(part.begin - block.begin, part.size()), Executor());
      });
      add_gram(gram, 1, values.leftCols(block.size()), executor);
    }
  }
  sum_lower_over(rows.team(), gram);
  mirror_lower(gram);
  return gram;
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
  return {schema,
          head,
          {intercept.begin(), intercept.end()},
          {std::make_shared<KernelTerm>(expansion(coefficients, precision))}};
}

const KernelTerm& kernel_term_of(const Model& model) {
  const Model::Terms& terms = model.terms();
  if (terms.size() != 1 || terms.front()->kind() != TermKind::kernel) {
    fail("this model is not one kernel expansion");
  }
  return static_cast<const KernelTerm&>(*terms.front());
}

}  // namespace condex
