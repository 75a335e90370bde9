#include "kernel/tuning/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/basis/pairwise.hpp"
#include "linalg/cholesky.hpp"

namespace condex {
namespace {

Matrix times(const MatrixView& a, const MatrixView& b,
             Transposed transposed = Transposed::neither) {
  return multiply(a, b, Executor(), transposed);
}

Matrix outer(const MatrixView& a, const MatrixView& b) { return times(a, b, Transposed::right); }

MatrixView columns(const Matrix& matrix, Range part) {
  return matrix.middleCols(part.begin, part.size());
}

// Some columns of A Bᵀ.
Matrix outer(const MatrixView& a, const Matrix& b, Range part) {
  return outer(a, b.middleRows(part.begin, part.size()));
}

// Σᵢⱼ weights(j, i) · (xᵢ - zⱼ)(xᵢ - zⱼ)ᵀ, or only its diagonal, as a column.
Matrix weighted_scatter(const Matrix& weights, const Matrix& z, const MatrixView& x, bool whole) {
  const Vector z_weights = times(weights, Vector::Ones(weights.cols()));
  const Vector x_weights = weights.colwise().sum();
  const Matrix z_side = z * z_weights.asDiagonal() - 2 * outer(x, weights);
  const Matrix x_side = x * x_weights.asDiagonal();
  if (!whole) {
    return z_side.cwiseProduct(z).rowwise().sum() + x_side.cwiseProduct(x).rowwise().sum();
  }
  const Matrix half = outer(z_side, z) + outer(x_side, x);
  return (half + half.transpose()) / 2;
}

// The kernel between a batch's landmarks and some points, each column times the root of its weight.
class KernelBlock {
 public:
  KernelBlock(const Matrix& landmarks, const Matrix& points, const Vector& weights,
              const KernelParameters& parameters, const Executor& executor)
      : parameters_(parameters),
        executor_(executor),
        roots_(weights.cwiseSqrt()),
        scaled_landmarks_(parameters.scaled(landmarks)),
        scaled_points_(parameters.scaled(points)),
        landmarks_(values_of(parameters.embed(landmarks, executor)), landmarks.rows()),
        points_(parameters.embed(points, executor)),
        values(landmarks.cols(), points.cols()) {
    pairwise(Profile::kernel(parameters.shape), landmarks_, points_, values, executor, roots_);
  }

  // points × outputs, weighted like the kernel.
  Matrix weigh(const Matrix& responses) const {
    return (responses * roots_.asDiagonal()).transpose();
  }

  // Carries a gradient in `values` back to the metric, and adds it to the result's. That gradient
  // is asked for a few columns at a time, which stay in cache, on any thread.
  void add_gradient(FunctionRef<Matrix(Range)> in_values, Evidence& result) const {
    const Matrix& mixing = parameters_.mixing;
    Matrix scatter = Matrix::Zero(points_.rows(), std::max<Index>(1, mixing.cols()));
    executor_.reduce_blocks<Matrix>(
        {0, values.cols()}, kPointsPerTask,
        [&](Range part, Matrix& own) {
          Matrix weights(values.rows(), part.size());
          pairwise(Profile::slope(parameters_.shape), landmarks_, columns(points_, part), weights,
                   Executor(), roots_.segment(part.begin, part.size()));
          weights.array() *= in_values(part).array();
          own = weighted_scatter(weights, scaled_landmarks_, columns(scaled_points_, part),
                                 mixing.size() > 0);
        },
        [&](const Matrix& own) { scatter += own; });
    if (mixing.size() == 0) {
      result.log_scales += 2 * scatter;
      return;
    }
    const Matrix in_mixing = 2 * times(mixing, scatter);
    result.mixing += in_mixing;
    result.log_scales += in_mixing.cwiseProduct(mixing).colwise().sum().transpose();
  }

 private:
  const KernelParameters& parameters_;
  const Executor& executor_;
  Vector roots_;
  // Before the mixing, and after it.
  Matrix scaled_landmarks_;
  Matrix scaled_points_;
  PackedLandmarks<double> landmarks_;
  Matrix points_;

 public:
  Matrix values;
};

struct RidgeFit {
  KernelBlock kernel;
  KernelBlock norm;
  double noise;
  Cholesky system;
  Matrix beta;
  Matrix residuals;

  RidgeFit(const Batch& batch, const KernelParameters& parameters, const Executor& executor)
      : kernel(batch.landmarks, batch.fitted.points, batch.fitted.weights, parameters, executor),
        norm(batch.landmarks, batch.landmarks, Vector::Ones(batch.landmarks.cols()), parameters,
             executor),
        noise(std::exp(parameters.log_noise)) {
    // Keeps factorizations well away from failure, however smooth the kernel.
    constexpr double kNugget = 1e-7;
    norm.values.diagonal().array() += kNugget;
    const auto assemble = [&](Matrix& out) {
      out = noise * norm.values;
      add_gram(out, 1, kernel.values, executor);
    };
    system.factor(assemble, executor);
    const Matrix y = kernel.weigh(batch.fitted.responses);
    beta = system.solve(multiply(kernel.values, y, executor), executor);
    residuals = y - multiply(kernel.values, beta, executor, Transposed::left);
  }
};

}  // namespace

Matrix KernelParameters::scaled(const Matrix& points) const {
  return Vector(log_scales.array().exp()).asDiagonal() * points;
}

Matrix KernelParameters::embed(const Matrix& points, const Executor& executor) const {
  if (mixing.size() == 0) return scaled(points);
  return multiply(mixing * Vector(log_scales.array().exp()).asDiagonal(), points, executor);
}

Evidence zero_gradient(const KernelParameters& parameters) {
  return {.log_scales = 0 * parameters.log_scales, .mixing = 0 * parameters.mixing};
}

Evidence marginal_likelihood(const Batch& batch, const KernelParameters& parameters,
                             const Executor& executor) {
  const RidgeFit fit(batch, parameters, executor);
  const auto n = static_cast<double>(fit.residuals.rows());
  const auto m = static_cast<double>(fit.beta.rows());
  Cholesky norm_factor;
  norm_factor.factor([&](Matrix& out) { out = fit.norm.values; }, executor);
  const double size = inner(fit.beta, times(fit.norm.values, fit.beta));
  const double misfit = fit.residuals.squaredNorm() + fit.noise * size + batch.min_error * n;
  const Matrix inverse = fit.system.inverse(executor);

  Evidence result = zero_gradient(parameters);
  result.value = (n * std::log(misfit) + fit.system.log_determinant() -
                  norm_factor.log_determinant() - m * parameters.log_noise) /
                 2;
  // The trace of A⁻¹ K Kᵀ, where A = K Kᵀ + noise · K_mm.
  const double degrees_of_freedom =
      m - fit.noise * inner(inverse, fit.norm.values) - fit.system.jitter() * inverse.trace();
  result.log_noise = (n / misfit * fit.noise * size - degrees_of_freedom) / 2;
  const Matrix pull = n / misfit * fit.beta;
  fit.kernel.add_gradient(
      [&](Range part) -> Matrix {
        return times(inverse, columns(fit.kernel.values, part)) - outer(pull, fit.residuals, part);
      },
      result);
  const Matrix norm_inverse = norm_factor.inverse(executor);
  fit.norm.add_gradient(
      [&](Range part) -> Matrix {
        return (fit.noise * (outer(pull, fit.beta, part) + columns(inverse, part)) -
                columns(norm_inverse, part)) /
               2;
      },
      result);
  return result;
}

Evidence leave_one_out(const Batch& batch, const KernelParameters& parameters,
                       const Executor& executor) {
  RidgeFit fit(batch, parameters, executor);
  fit.system.solve_triangular(fit.kernel.values, simd::Solve::forward, executor);
  const Vector leverages = fit.kernel.values.colwise().squaredNorm();
  const Vector kept = (1 - leverages.array()).max(1e-6);
  Evidence result = zero_gradient(parameters);
  result.error = (kept.cwiseInverse().asDiagonal() * fit.residuals).rowwise().squaredNorm().mean();
  return result;
}

Evidence held_out_likelihood(const Batch& batch, const KernelParameters& parameters,
                             const Executor& executor) {
  const RidgeFit fit(batch, parameters, executor);
  const Observations& held_out = batch.held_out;
  const KernelBlock kernel(batch.landmarks, held_out.points, held_out.weights, parameters,
                           executor);
  const Matrix errors =
      times(kernel.values, fit.beta, Transposed::left) - kernel.weigh(held_out.responses);
  const auto n = static_cast<double>(errors.rows());

  Evidence result = zero_gradient(parameters);
  result.error = errors.squaredNorm() / n + batch.min_error;
  result.value = n / 2 * std::log(result.error);
  // β depends on the parameters through A β = K y, so its gradient comes back through A⁻¹.
  const Matrix in_predictions = errors / result.error;
  const Matrix adjoint = fit.system.solve(times(kernel.values, in_predictions), Executor());
  const Matrix in_norm = -fit.noise * outer(adjoint, fit.beta);
  result.log_noise = inner(in_norm, fit.norm.values);
  kernel.add_gradient([&](Range part) { return outer(fit.beta, in_predictions, part); }, result);
  fit.norm.add_gradient([&](Range part) -> Matrix { return columns(in_norm, part); }, result);
  const Matrix adjoint_scores = multiply(fit.kernel.values, adjoint, executor, Transposed::left);
  fit.kernel.add_gradient(
      [&](Range part) -> Matrix {
        return outer(adjoint, fit.residuals, part) - outer(fit.beta, adjoint_scores, part);
      },
      result);
  return result;
}

}  // namespace condex
