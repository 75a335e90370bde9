#include "kernel/tuning/descent.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace condex {
namespace {

double scalar_step(Adam& adam, double gradient, double rate) {
  return adam.step(Matrix::Constant(1, 1, gradient), rate)(0);
}

// A step for all features, one for each column's, and one for each on its own: what a group agrees
// on is learnt sooner than what sets its members apart.
void move_scales(Candidate& candidate, const Vector& slopes, const Encoder& encoder, double rate) {
  Vector& log_scales = candidate.parameters.log_scales;
  Vector column_slopes(encoder.inputs());
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const Range own = encoder.features_of(j);
    column_slopes[j] = slopes.segment(own.begin, own.size()).sum();
  }
  const Vector column_steps = candidate.by_column.step(column_slopes, 0.5 * rate);
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const Range own = encoder.features_of(j);
    log_scales.segment(own.begin, own.size()).array() += column_steps[j];
  }
  log_scales += candidate.by_feature.step(slopes, 0.5 * rate);
  log_scales.array() += scalar_step(candidate.overall, slopes.sum(), 0.3 * rate);
}

// Gaussian priors keep the scales near each other and the mixing near the identity. A batch bears
// the share `coverage` of them.
void move_metric(Candidate& candidate, const Evidence& gradient, const Encoder& encoder,
                 const Neighbourhoods& source, double rate) {
  const double coverage = source.coverage();
  // A few dozen noisy rows would otherwise single out a feature that fits them by chance.
  const double scale_precision =
      0.25 + 300 / static_cast<double>(source.observations().points.cols());
  constexpr double kMixingPrecision = 10;
  KernelParameters& at = candidate.parameters;
  Vector deviations = at.log_scales - candidate.prior;
  deviations.array() -= deviations.mean();
  move_scales(candidate, gradient.log_scales + coverage * scale_precision * deviations, encoder,
              rate);
  if (at.mixing.size() == 0) return;
  Matrix slopes = gradient.mixing + coverage * kMixingPrecision * at.mixing;
  slopes.diagonal().setZero();
  at.mixing +=
      candidate.mixing.step(slopes, 0.7 * rate / std::sqrt(static_cast<double>(slopes.rows())));
}

}  // namespace

Matrix Adam::step(const Matrix& gradient, double rate) {
  constexpr double kMeanDecay = 0.7;
  constexpr double kSquareDecay = 0.9;
  // In nats. A parameter that hardly affects the likelihood hardly moves.
  constexpr double kIndifference = 0.02;
  if (steps_++ == 0) mean_ = squares_ = Matrix::Zero(gradient.rows(), gradient.cols());
  mean_ = kMeanDecay * mean_ + (1 - kMeanDecay) * gradient;
  squares_ = kSquareDecay * squares_ + (1 - kSquareDecay) * gradient.cwiseAbs2();
  const Matrix spread = (squares_ / (1 - std::pow(kSquareDecay, steps_))).cwiseSqrt();
  return -rate / (1 - std::pow(kMeanDecay, steps_)) * mean_.array() /
         (spread.array() + kIndifference);
}

void Descent::run(Candidate& candidate, Index steps, double first_rate) const {
  constexpr Index kStepsPerDraw = 4;
  constexpr double kNoiseRate = 3;
  constexpr double kMinNoise = 1e-6;
  // Beyond this a step's cost is in proportion to the features, and more steps mostly fit noise.
  constexpr Index kManyFeatures = 500;
  steps = std::min(steps, ceil_div(steps * kManyFeatures, encoder.features()));
  const Index per_step = std::max<Index>(2, std::ssize(sources));
  KernelParameters& at = candidate.parameters;
  std::vector<Batch> batches;
  for (Index step = 0; step < steps; ++step) {
    executor.progress("kernel", step, steps);
    const Index turn = step % kStepsPerDraw;
    if (turn == 0)
      batches = draw(std::min(kStepsPerDraw, steps - step) * per_step / std::ssize(sources), at);
    const Evidence gradient = mean(std::span(batches).subspan(turn * per_step, per_step), at);
    const double rate =
        first_rate * (1 - 0.8 * static_cast<double>(step) / static_cast<double>(steps));
    at.log_noise += scalar_step(candidate.noise, gradient.log_noise, kNoiseRate * rate);
    at.log_noise = std::clamp(at.log_noise, std::log(kMinNoise), std::log(1e3));
    if (learns_metric) move_metric(candidate, gradient, encoder, sources[0], rate);
  }
}

std::vector<Batch> Descent::draw(Index count, const KernelParameters& parameters) const {
  const Index stride = std::ssize(sources);
  std::vector<Batch> batches(count * stride);
  for (Index s = 0; s < stride; ++s) {
    std::vector<Batch> drawn = sources[s].draw(count, parameters, random, executor);
    for (Index b = 0; b < count; ++b) batches[b * stride + s] = std::move(drawn[b]);
  }
  return batches;
}

std::vector<Evidence> Descent::each(std::span<const Batch> batches,
                                    const KernelParameters& parameters) const {
  std::vector<Evidence> parts(batches.size());
  // Threads that share a batch often wait for each other, so they do so only if most would be idle.
  const Index tasks = batches[0].fitted.points.cols() / kPointsPerTask;
  const bool share = std::min<Index>(executor.threads(), tasks) > 2 * std::ssize(batches);
  (share ? executor.sized_for(0) : executor).for_each(std::ssize(parts), [&](Index b, int) {
    parts[b] = measure(batches[b], parameters, share ? executor : Executor());
  });
  return parts;
}

Evidence Descent::mean(std::span<const Batch> batches, const KernelParameters& parameters) const {
  const std::vector<Evidence> parts = each(batches, parameters);
  const double share = 1 / static_cast<double>(parts.size());
  Evidence total = zero_gradient(parameters);
  for (const Evidence& part : parts) {
    total.value += share * part.value;
    total.log_scales += share * part.log_scales;
    total.mixing += share * part.mixing;
    total.log_noise += share * part.log_noise;
    total.error += share * part.error;
  }
  return total;
}

}  // namespace condex
