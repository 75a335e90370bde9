#include "kernel/evidence.hpp"

#include <cmath>

#include "kernel/pairwise.hpp"
#include "linalg/cholesky.hpp"

namespace condex {
namespace {

// Σᵢⱼ weights(j, i) · (xᵢ - zⱼ)(xᵢ - zⱼ)ᵀ, or only its diagonal, as a column.
Matrix weighted_scatter(const Matrix& weights, const Matrix& z, const Matrix& x, bool whole) {
  const Executor serial;
  const Vector z_weights = weights.rowwise().sum();
  const Vector x_weights = weights.colwise().sum();
  const Matrix pulled = multiply(x, weights, serial, Transposed::right);
  const Matrix z_side = z * z_weights.asDiagonal() - 2 * pulled;
  const Matrix x_side = x * x_weights.asDiagonal();
  if (!whole)
    return z_side.cwiseProduct(z).rowwise().sum() + x_side.cwiseProduct(x).rowwise().sum();
  const Matrix half = multiply(z_side, z, serial, Transposed::right) +
                      multiply(x_side, x, serial, Transposed::right);
  return (half + half.transpose()) / 2;
}

// Carries the gradient from the two kernel matrices back to the metric.
void add_metric_gradient(const Batch& batch, const KernelParameters& parameters,
                         const Matrix& in_distances, const Matrix& in_landmark_distances,
                         Evidence& result) {
  const Executor serial;
  const bool mixes = parameters.mixing.size() > 0;
  const Vector scales = parameters.log_scales.array().exp();
  const Matrix x = scales.asDiagonal() * batch.points;
  const Matrix z = scales.asDiagonal() * batch.landmarks;
  const Matrix scatter = weighted_scatter(in_distances, z, x, mixes) +
                         weighted_scatter(in_landmark_distances, z, z, mixes);
  if (!mixes) {
    result.log_scales = 2 * scatter;
    return;
  }
  result.mixing = 2 * multiply(parameters.mixing, scatter, serial);
  result.log_scales = result.mixing.cwiseProduct(parameters.mixing).colwise().sum();
}

}  // namespace

Matrix KernelParameters::embed(const Matrix& points, const Executor& executor) const {
  Matrix scaled = log_scales.array().exp().matrix().asDiagonal() * points;
  return mixing.size() == 0 ? scaled : multiply(mixing, scaled, executor);
}

Evidence evidence(const Batch& batch, const KernelParameters& parameters) {
  // Keeps both factorizations well away from failure, however smooth the kernel.
  constexpr double kNugget = 1e-7;
  const Executor serial;
  const Matrix x = parameters.embed(batch.points, serial);
  const Matrix z = parameters.embed(batch.landmarks, serial);
  const auto n = static_cast<double>(x.cols());
  const double noise = std::exp(parameters.log_noise);
  const Vector roots = batch.weights.cwiseSqrt();

  Matrix kernel = pairwise(Profile::kernel(parameters.shape), z, x, serial);
  kernel.array().rowwise() *= roots.transpose().array();
  Matrix norm = pairwise(Profile::kernel(parameters.shape), z, z, serial);
  norm.diagonal().array() += kNugget;
  Cholesky norm_factor;
  norm_factor.factor([&](Matrix& out) { out = norm; }, serial);
  Cholesky system;
  system.factor(
      [&](Matrix& out) {
        out = noise * norm;
        add_gram(out, 1, kernel, serial);
      },
      serial);

  const Matrix y = (batch.responses * roots.asDiagonal()).transpose();
  const Matrix beta = system.solve(multiply(kernel, y, serial), serial);
  const Matrix residuals = y - multiply(kernel, beta, serial, Transposed::left);
  const double size = inner(beta, multiply(norm, beta, serial));
  const double misfit = residuals.squaredNorm() + noise * size + 1e-12 * n;
  const Matrix inverse = system.inverse(serial);
  Matrix in_kernel = multiply(inverse, kernel, serial);
  const Vector leverages = in_kernel.cwiseProduct(kernel).colwise().sum();

  Evidence result;
  const auto m = static_cast<double>(z.cols());
  result.value = (n * std::log(misfit) + system.log_determinant() - norm_factor.log_determinant() -
                  m * parameters.log_noise) /
                 2;
  result.freedom = leverages.sum();
  result.leave_one_out =
      (residuals.rowwise().squaredNorm().array() / (1 - leverages.array()).max(1e-6).square())
          .sum();
  result.log_noise = (n / misfit * noise * size - result.freedom) / 2;

  in_kernel -= multiply(n / misfit * beta, residuals, serial, Transposed::right);
  in_kernel.array() *= pairwise(Profile::slope(parameters.shape), z, x, serial).array().rowwise() *
                       roots.transpose().array();
  Matrix in_norm =
      noise * (n / misfit * multiply(beta, beta, serial, Transposed::right) + inverse) -
      norm_factor.inverse(serial);
  in_norm.array() *= pairwise(Profile::slope(parameters.shape), z, z, serial).array() / 2;
  add_metric_gradient(batch, parameters, in_kernel, in_norm, result);
  return result;
}

}  // namespace condex
