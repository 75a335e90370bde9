#include "nystroem/kernel_pca.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/random.hpp"
#include "kernel/solver/row_operator.hpp"

namespace condex {
namespace {

constexpr Index kSampleRows = 3072;
constexpr double kTolerance = 1e-4;

// Multiplies by the features' covariance in one pass over some rows, which also finds their mean.
class Covariance {
 public:
  Covariance(const NystroemMap& map, const Executor& executor)
      : map_(map), executor_(executor), kernel_mean_(Matrix::Zero(map.size(), 1)) {}

  Matrix times(const Rows& rows, const Matrix& block) {
    const Index size = map_.size();
    const Index width = block.cols();
    // The last mean centres the functions well enough to spare float32 the cancellation. One more
    // function is the constant 1.
    Matrix functions = Matrix::Zero(size + 1, width + 1);
    auto coefficients = functions.topLeftCorner(size, width);
    coefficients = multiply(map_.coefficients(), block, executor_);
    functions.bottomLeftCorner(1, width) =
        -multiply(kernel_mean_, coefficients, executor_, Transposed::left);
    functions(size, width) = 1;
    Matrix means = RowOperator(map_.basis(), map_.precision(), executor_)
                       .hessian_times(unlabelled(rows, width + 1), functions, {}, functions);
    means /= static_cast<double>(rows.total());
    kernel_mean_ = means.topRightCorner(size, 1);
    for (Index c = 0; c < width; ++c) means.col(c).head(size) -= means(size, c) * kernel_mean_;
    return whitened(means.topLeftCorner(size, width));
  }

  // Over the rows of the last product.
  Vector mean() const { return whitened(kernel_mean_); }

 private:
  Matrix whitened(const MatrixView& sums) const {
    return multiply(map_.coefficients(), sums, executor_, Transposed::left);
  }

  const NystroemMap& map_;
  const Executor& executor_;
  Matrix kernel_mean_;
};

// Nanoseconds for each row and landmark.
struct Costs {
  explicit Costs(const NystroemMap& map)
      : kernel(nanoseconds_per_kernel_value<double>(map.basis().metric().dims())),
        covariance(kernel + 2 * kNanosecondsPerFlop * static_cast<double>(map.size())) {}

  double pass(Index width) const {
    return kernel + 6 * kNanosecondsPerFlop * static_cast<double>(width);
  }
  Index affordable_passes(Index width) const {
    return static_cast<Index>(covariance / pass(width));
  }

  double kernel;
  double covariance;
};

// The block that gains digits most cheaply. The rate is that of Chebyshev's polynomials across the
// gap between the last wanted eigenvalue and the first beyond the block.
Index cheapest_width(const Vector& values, Index count, const Costs& costs) {
  Index best = values.size();
  double min_cost = kInfinity;
  for (Index width = count; width < values.size(); ++width) {
    const double ratio = std::min(values[count - 1] / std::max(values[width], 0.0), 1 / kTolerance);
    const double cost = costs.pass(width) / std::acosh(2 * ratio - 1);
    if (cost < min_cost) {
      min_cost = cost;
      best = width;
    }
  }
  return best;
}

}  // namespace

Components kernel_principal_components(const NystroemMap& map, Index count,
                                       const Executor& executor) {
  constexpr Index kMinPasses = 5;
  const Costs costs(map);
  const Index widest = count + std::max<Index>(count / 2, 30);
  if (map.kernel().size() < 4 * std::max(kSampleRows, map.size()) || map.size() < 4 * widest ||
      costs.affordable_passes(count + 4) < kMinPasses) {
    return principal_components(moments_of(map, executor), count, executor);
  }
  Covariance covariance(map, executor);
  const auto iterate = [&](const Rows& rows, Matrix start, KrylovGoal goal) {
    const auto operate = [&](const Matrix& block) { return covariance.times(rows, block); };
    return krylov_eigenpairs(operate, std::move(start), goal, executor);
  };
  const Rows& rows = map.kernel().rows();
  const Eigenpairs sketch =
      iterate(rows.sample(kSampleRows), random_block(map.size(), widest), {count, 0.01, 6}).pairs;
  const Index width = cheapest_width(sketch.values, count, costs);
  const KrylovResult result = iterate(rows, sketch.vectors.leftCols(width),
                                      {count, kTolerance, costs.affordable_passes(width)});
  return result.converged ? principal_components(covariance.mean(), result.pairs, count)
                          : principal_components(moments_of(map, executor), count, executor);
}

}  // namespace condex
