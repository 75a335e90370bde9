#include "kernel/tuning/evidence.hpp"

#include <cmath>
#include <utility>

#include "kernel/basis/pairwise.hpp"
#include "linalg/cholesky.hpp"

namespace condex {
namespace {

Matrix times(const MatrixView& a, const MatrixView& b,
             Transposed transposed = Transposed::neither) {
  return multiply(a, b, Executor(), transposed);
}

Matrix outer(const MatrixView& a, const MatrixView& b) { return times(a, b, Transposed::right); }

// Σᵢⱼ weights(j, i) · (xᵢ - zⱼ)(xᵢ - zⱼ)ᵀ, or only its diagonal, as a column.
Matrix weighted_scatter(const Matrix& weights, const Matrix& z, const Matrix& x, bool whole) {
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
              const KernelParameters& parameters)
      : landmarks_(landmarks),
        points_(points),
        parameters_(parameters),
        roots_(weights.cwiseSqrt()),
        z_(parameters.embed(landmarks, Executor())),
        x_(parameters.embed(points, Executor())),
        values(weighted(Profile::kernel(parameters.shape))) {}

  // points × outputs, weighted like the kernel.
  Matrix weigh(const Matrix& responses) const {
    return (responses * roots_.asDiagonal()).transpose();
  }

  // Carries a gradient in `values` back to the metric, and adds it to the result's.
  void add_gradient(Matrix in_values, Evidence& result) const {
    in_values.array() *= weighted(Profile::slope(parameters_.shape)).array();
    const Matrix& mixing = parameters_.mixing;
    const Vector scales = parameters_.log_scales.array().exp();
    const Matrix scatter = weighted_scatter(in_values, scales.asDiagonal() * landmarks_,
                                            scales.asDiagonal() * points_, mixing.size() > 0);
    if (mixing.size() == 0) {
      result.log_scales += 2 * scatter;
      return;
    }
    const Matrix in_mixing = 2 * times(mixing, scatter);
    result.mixing += in_mixing;
    result.log_scales += in_mixing.cwiseProduct(mixing).colwise().sum().transpose();
  }

 private:
  Matrix weighted(Profile profile) const { return pairwise(profile, z_, x_, Executor(), roots_); }

  const Matrix& landmarks_;
  const Matrix& points_;
  const KernelParameters& parameters_;
  Vector roots_;
  Matrix z_;
  Matrix x_;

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

  RidgeFit(const Batch& batch, const KernelParameters& parameters)
      : kernel(batch.landmarks, batch.fitted.points, batch.fitted.weights, parameters),
        norm(batch.landmarks, batch.landmarks, Vector::Ones(batch.landmarks.cols()), parameters),
        noise(std::exp(parameters.log_noise)) {
    // Keeps factorizations well away from failure, however smooth the kernel.
    constexpr double kNugget = 1e-7;
    norm.values.diagonal().array() += kNugget;
    const auto assemble = [&](Matrix& out) {
      out = noise * norm.values;
      add_gram(out, 1, kernel.values, Executor());
    };
    system.factor(assemble, Executor());
    const Matrix y = kernel.weigh(batch.fitted.responses);
    beta = system.solve(times(kernel.values, y), Executor());
    residuals = y - times(kernel.values, beta, Transposed::left);
  }
};

}  // namespace

Matrix KernelParameters::embed(const Matrix& points, const Executor& executor) const {
  const Vector scales = log_scales.array().exp();
  Matrix scaled = scales.asDiagonal() * points;
  return mixing.size() == 0 ? std::move(scaled) : multiply(mixing, scaled, executor);
}

Evidence zero_gradient(const KernelParameters& parameters) {
  return {.log_scales = 0 * parameters.log_scales, .mixing = 0 * parameters.mixing};
}

Evidence marginal_likelihood(const Batch& batch, const KernelParameters& parameters) {
  const RidgeFit fit(batch, parameters);
  const auto n = static_cast<double>(fit.residuals.rows());
  const auto m = static_cast<double>(fit.beta.rows());
  Cholesky norm_factor;
  norm_factor.factor([&](Matrix& out) { out = fit.norm.values; }, Executor());
  const double size = inner(fit.beta, times(fit.norm.values, fit.beta));
  const double misfit = fit.residuals.squaredNorm() + fit.noise * size + batch.min_error * n;
  const Matrix inverse = fit.system.inverse(Executor());
  Matrix in_kernel = times(inverse, fit.kernel.values);

  Evidence result = zero_gradient(parameters);
  result.value = (n * std::log(misfit) + fit.system.log_determinant() -
                  norm_factor.log_determinant() - m * parameters.log_noise) /
                 2;
  const double degrees_of_freedom = inner(in_kernel, fit.kernel.values);
  result.log_noise = (n / misfit * fit.noise * size - degrees_of_freedom) / 2;
  in_kernel -= outer(n / misfit * fit.beta, fit.residuals);
  fit.kernel.add_gradient(std::move(in_kernel), result);
  fit.norm.add_gradient((fit.noise * (n / misfit * outer(fit.beta, fit.beta) + inverse) -
                         norm_factor.inverse(Executor())) /
                            2,
                        result);
  return result;
}

Evidence leave_one_out(const Batch& batch, const KernelParameters& parameters) {
  RidgeFit fit(batch, parameters);
  fit.system.solve_triangular(fit.kernel.values, simd::Solve::forward, Executor());
  const Vector leverages = fit.kernel.values.colwise().squaredNorm();
  const Vector kept = (1 - leverages.array()).max(1e-6);
  Evidence result = zero_gradient(parameters);
  result.error = (kept.cwiseInverse().asDiagonal() * fit.residuals).rowwise().squaredNorm().mean();
  return result;
}

Evidence held_out_likelihood(const Batch& batch, const KernelParameters& parameters) {
  const RidgeFit fit(batch, parameters);
  const Observations& held_out = batch.held_out;
  const KernelBlock kernel(batch.landmarks, held_out.points, held_out.weights, parameters);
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
  kernel.add_gradient(outer(fit.beta, in_predictions), result);
  fit.norm.add_gradient(in_norm, result);
  fit.kernel.add_gradient(outer(adjoint, fit.residuals) -
                              outer(fit.beta, times(fit.kernel.values, adjoint, Transposed::left)),
                          result);
  return result;
}

}  // namespace condex
