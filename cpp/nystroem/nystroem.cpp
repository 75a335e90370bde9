#include "nystroem/nystroem.hpp"

#include <algorithm>
#include <utility>

#include "kernel/basis/pairwise.hpp"
#include "kernel/solver/row_operator.hpp"
#include "linalg/pivoted_cholesky.hpp"
#include "serving/kernel_engine.hpp"
#include "serving/predict.hpp"

namespace condex {
namespace {

// A kernel value's rounding grows with the coordinates, and a feature's with its coefficients.
bool float32_suffices(const Basis& basis, const Whitening& whitening, Index landmarks) {
  constexpr double kMaxAmplification = 2000;
  if (basis.shape().shape == KernelShape::polynomial) return false;
  // A low rank can mean that the kernel's variation is itself below float32's rounding.
  const bool flat = whitening.rank < std::min<Index>(landmarks, 2);
  const Vector extents = basis.landmarks().cwiseAbs().colwise().maxCoeff().cwiseMax(1);
  return !flat && (extents.asDiagonal() * whitening.coefficients).colwise().norm().maxCoeff() <=
                      kMaxAmplification;
}

const KernelExpansion& transformer_term(const Model& model) {
  if (model.head().task != Task::transform) fail("this model is not a transformer; call predict");
  return expansion_of(model);
}

template <class Out>
void write_rows(const Model& model, const Rows& rows, Range range, Out* out,
                const Executor& executor) {
  const Index outputs = transformer_term(model).outputs();
  const auto& engine = dynamic_cast<const KernelEngine&>(*compile(model).front());
  const bool shifts = std::ranges::any_of(model.intercept(), [](double b) { return b != 0; });
  const auto intercept = shifts ? model.intercept() : std::span<const double>();
  executor.sized_for(engine.nanoseconds_per_row() * static_cast<double>(range.size()))
      .for_blocks(range, engine.block_rows(), [&](Range block, int) {
        engine.write_block(rows, block, intercept, out + (block.begin - range.begin) * outputs);
      });
}

}  // namespace

Whitening whiten(Matrix landmark_kernel, const Executor& executor) {
  constexpr double kMaxDeficit = 1e-3;
  // A matrix of distances, given by mistake, has no pivot at which the factorization would notice.
  const bool peaks_on_diagonal = landmark_kernel.cwiseAbs().maxCoeff() <=
                                 (1 + kMaxDeficit) * landmark_kernel.diagonal().maxCoeff();
  const PivotedCholesky cholesky =
      pivoted_cholesky(std::move(landmark_kernel), kRankTolerance, executor);
  if (!peaks_on_diagonal || cholesky.deficit > kMaxDeficit) {
    fail("the kernel is not positive semi-definite on the landmarks, so no features reproduce it");
  }
  if (cholesky.rank() == 0) return {0, {0}, Matrix::Zero(1, 1)};
  return {cholesky.rank(), cholesky.pivots, cholesky.inverse_transposed(executor)};
}

NystroemMap::NystroemMap(const RowKernelMatrix& kernel, const Matrix& landmarks, Precision wish,
                         const Executor& executor)
    : kernel_(kernel),
      whitening_(whiten(
          pairwise(Profile::kernel(kernel.function()), landmarks, landmarks, executor), executor)),
      basis_(kernel.features(), kernel.metric(), kernel.function(),
             landmarks(Eigen::all, whitening_.pivots)),
      precision_(float32_suffices(basis_, whitening_, landmarks.cols()) ? wish
                                                                        : Precision::float64),
      features_(padded_model(size())) {}

Model NystroemMap::padded_model(Index outputs) const {
  KernelExpansion expansion = basis_.expansion(whitening_.coefficients, precision_);
  expansion.coefficients.resize(size() * outputs);
  return {kernel_.rows().schema(),
          {.task = Task::transform, .column_shaped = true},
          std::vector<double>(outputs),
          std::move(expansion)};
}

Matrix NystroemMap::features(Range block, const Executor& executor) const {
  Matrix values(size(), block.size());
  write_rows(features_, kernel_.rows(), block, values.data(), executor);
  return values;
}

Model NystroemMap::feature_model(Index outputs) const {
  if (outputs < size()) fail("a feature map needs an output for each landmark");
  return outputs == size() ? features_ : padded_model(outputs);
}

Model project(const Model& model, const Matrix& directions, std::vector<double> intercept,
              const Executor& executor) {
  KernelExpansion expansion = transformer_term(model);
  if (directions.rows() != model.outputs()) fail("a direction needs a value for each feature");
  const Matrix coefficients =
      multiply(Matrix::Map(expansion.coefficients.data(), expansion.size(), model.outputs()),
               directions, executor);
  expansion.coefficients.assign(coefficients.data(), coefficients.data() + coefficients.size());
  return {model.schema(), model.head(), std::move(intercept), std::move(expansion)};
}

template <class Out>
void transform(const Model& model, const Rows& rows, Out* out, const Executor& executor) {
  write_rows(model, rows, rows.all(), out, executor);
}

template void transform(const Model&, const Rows&, float*, const Executor&);
template void transform(const Model&, const Rows&, double*, const Executor&);

double mean_diagonal(const Model& model, const Rows& rows, const Executor& executor) {
  const KernelExpansion& expansion = transformer_term(model);
  const FeatureSpace features(rows, expansion.encoder);
  return RowKernelMatrix(features, rows, expansion.metric, expansion.function())
      .mean_diagonal(executor);
}

Matrix times_kernel(const Model& model, const Rows& rows, const Matrix& vectors,
                    const Executor& executor) {
  if (vectors.cols() != rows.size()) fail("a vector needs a value for each row");
  const KernelExpansion& expansion = transformer_term(model);
  const Index size = expansion.size();
  const FeatureSpace features(rows, expansion.encoder);
  const Basis basis(features, expansion);
  const Eigen::Map<const Matrix> whitening(expansion.coefficients.data(), size,
                                           expansion.outputs());
  const RowOperator row_operator(basis, Precision::float64, executor);

  // The gradient of the squared error at zero is -Kᵀy.
  Dataset data = unlabelled(rows, vectors.rows());
  data.targets = values_of(vectors);
  Matrix coefficients = Matrix::Zero(basis.size(), vectors.rows());
  const Matrix gradient = row_operator.loss(data, coefficients).gradient;
  coefficients.topRows(size) -= multiply(
      whitening, multiply(whitening, gradient.topRows(size), executor, Transposed::left), executor);
  return row_operator.scores(data, coefficients);
}

}  // namespace condex
