#include "kernel/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

#include "kernel/knob.hpp"
#include "kernel/landmarks.hpp"
#include "kernel/neighbourhoods.hpp"

namespace condex {
namespace {

constexpr Index kBatchesPerStep = 2;
constexpr Index kStepsPerDraw = 4;
constexpr Index kMostMixedFeatures = 64;

class Adam {
 public:
  // The change that descends `gradient`: about `rate` in each entry whose sign is steady.
  Matrix step(const Matrix& gradient, double rate) {
    constexpr double kMeanDecay = 0.7;
    constexpr double kSquareDecay = 0.9;
    if (steps_++ == 0) mean_ = squares_ = Matrix::Zero(gradient.rows(), gradient.cols());
    mean_ = kMeanDecay * mean_ + (1 - kMeanDecay) * gradient;
    squares_ = kSquareDecay * squares_ + (1 - kSquareDecay) * gradient.cwiseAbs2();
    const Matrix spread = (squares_ / (1 - std::pow(kSquareDecay, steps_))).cwiseSqrt();
    // In nats. A parameter that hardly affects the likelihood hardly moves.
    const double kIndifference = knob("EPS", 0.02);
    return -rate / (1 - std::pow(kMeanDecay, steps_)) * mean_.array() /
           (spread.array() + kIndifference);
  }

 private:
  Matrix mean_;
  Matrix squares_;
  int steps_ = 0;
};

struct Candidate {
  KernelParameters parameters;
  Adam overall;
  Adam by_column;
  Adam by_feature;
  Adam mixing;
  Adam noise;
};

class Tuner {
 public:
  Tuner(const Encoder& encoder, const Neighbourhoods& neighbourhoods, bool learns_metric,
        Index planned_steps, Random& random, const Executor& executor)
      : encoder_(encoder),
        neighbourhoods_(neighbourhoods),
        learns_metric_(learns_metric),
        planned_steps_(planned_steps),
        random_(random),
        executor_(executor) {}

  // The rate falls linearly from `first_rate` to a fifth of it.
  void descend(Candidate& candidate, Index steps, double first_rate) {
    std::vector<Batch> batches;
    for (Index step = 0; step < steps; ++step) {
      executor_.progress("kernel", std::min(steps_done_++, planned_steps_), planned_steps_);
      if (step % kStepsPerDraw == 0) batches = draw(kStepsPerDraw * kBatchesPerStep, candidate);
      const auto own =
          std::span(batches).subspan(step % kStepsPerDraw * kBatchesPerStep, kBatchesPerStep);
      const double rate =
          first_rate * (1 - 0.8 * static_cast<double>(step) / static_cast<double>(steps));
      update(candidate, mean_evidence(own, candidate.parameters), rate);
    }
  }

  std::vector<Batch> draw(Index count, const Candidate& candidate) {
    return neighbourhoods_.draw(count, candidate.parameters, random_, executor_);
  }

  Evidence mean_evidence(std::span<const Batch> batches, const KernelParameters& parameters) const {
    std::vector<Evidence> parts(batches.size());
    executor_.for_each(std::ssize(parts),
                       [&](Index b, int) { parts[b] = evidence(batches[b], parameters); });
    const double share = 1 / static_cast<double>(parts.size());
    Evidence mean{.log_scales = 0 * parts[0].log_scales, .mixing = 0 * parts[0].mixing};
    for (const Evidence& part : parts) {
      mean.value += share * part.value;
      mean.log_scales += share * part.log_scales;
      mean.mixing += share * part.mixing;
      mean.log_noise += share * part.log_noise;
      mean.leave_one_out += share * part.leave_one_out;
      mean.freedom += share * part.freedom;
    }
    return mean;
  }

 private:
  void update(Candidate& candidate, const Evidence& gradient, double rate) const {
    KernelParameters& at = candidate.parameters;
    at.log_noise += candidate.noise.step(Matrix::Constant(1, 1, gradient.log_noise), 2 * rate)(0);
    at.log_noise = std::clamp(at.log_noise, std::log(knob("MINNOISE", 1e-6)), std::log(1e3));
    if (!learns_metric_) return;

    // Gaussian priors: the scales lie near each other, and the mixing near the identity. A batch
    // bears its share of them.
    const double prior = neighbourhoods_.coverage();
    const Vector deviations = at.log_scales.array() - at.log_scales.mean();
    const Vector slopes = gradient.log_scales + prior * knob("PS", 0.25) * deviations;
    // A step for all features, one for each column's, and one for each: what a group agrees on is
    // learnt sooner than what sets its members apart.
    Vector column_slopes(encoder_.inputs());
    for (Index j = 0; j < encoder_.inputs(); ++j) {
      const Range own = encoder_.features_of(j);
      column_slopes[j] = slopes.segment(own.begin, own.size()).sum();
    }
    const Vector column_steps = candidate.by_column.step(column_slopes, rate / 2);
    for (Index j = 0; j < encoder_.inputs(); ++j) {
      const Range own = encoder_.features_of(j);
      at.log_scales.segment(own.begin, own.size()).array() += column_steps[j];
    }
    at.log_scales += candidate.by_feature.step(slopes, rate / 2);
    at.log_scales.array() +=
        candidate.overall.step(Matrix::Constant(1, 1, slopes.sum()), rate * knob("RO", 0.3))(0);

    if (at.mixing.size() == 0) return;
    const Index dims = at.mixing.rows();
    Matrix mixing_slopes = gradient.mixing + prior * knob("PM", 10) * at.mixing;
    mixing_slopes.diagonal().setZero();
    at.mixing += candidate.mixing.step(
        mixing_slopes, knob("RM", 0.7) * rate / std::sqrt(static_cast<double>(dims)));
  }

  const Encoder& encoder_;
  const Neighbourhoods& neighbourhoods_;
  bool learns_metric_;
  Index planned_steps_;
  Index steps_done_ = 0;
  Random& random_;
  const Executor& executor_;
};

// A start from which another shape fits about as well: rougher kernels want longer scales.
Candidate reshaped(Candidate candidate, KernelShape shape, bool learns_metric) {
  const int smoother = static_cast<int>(shape) - static_cast<int>(candidate.parameters.shape);
  if (learns_metric)
    candidate.parameters.log_scales.array() += (smoother > 0 ? 0.25 : 0.8) * smoother;
  candidate.parameters.shape = shape;
  return candidate;
}

Metric fold_into(Metric metric, const KernelParameters& parameters) {
  for (Index f = 0; f < metric.features(); ++f) {
    metric.scales[f] *= std::exp(parameters.log_scales[f]);
  }
  const auto mixing = values_of(parameters.mixing);
  metric.mixing.assign(mixing.begin(), mixing.end());
  return metric;
}

}  // namespace

TunedKernel tune_kernel(const FeatureSpace& features, const Dataset& data,
                        const WorkingResponse& response, const TuningGoal& goal, Random& random,
                        const Executor& executor) {
  const Index kSteps = knob("STEPS", 32);
  constexpr Index kJudgingBatches = 12;
  const Neighbourhoods neighbourhoods(features, data, response, goal.metric, goal.landmarks, random,
                                      executor);
  const Index dims = features.size();
  Candidate best{.parameters = {.shape = goal.shape.value_or(KernelShape::matern32),
                                .log_scales = Vector::Zero(dims),
                                .mixing = {},
                                .log_noise = std::log(0.1)},
                 .overall = {},
                 .by_column = {},
                 .by_feature = {},
                 .mixing = {},
                 .noise = {}};
  if (goal.learns_metric) {
    const Matrix& pool = neighbourhoods.points();
    const Matrix few = distinct_points(pool(Eigen::all, random.sample(pool.cols(), 256)));
    best.parameters.log_scales.array() -= std::log(median_distance(few, executor) * knob("L0", 1));
  }
  Tuner tuner(features.encoder(), neighbourhoods, goal.learns_metric, (goal.shape ? 2 : 3) * kSteps,
              random, executor);
  tuner.descend(best, kSteps, knob("R1", 0.35));
  if (goal.learns_metric && dims > 1 && dims <= knob("MIX", kMostMixedFeatures)) {
    best.parameters.mixing = Matrix::Identity(dims, dims);
  }
  tuner.descend(best, kSteps, knob("R2", 0.2));

  const std::vector<Batch> judges = tuner.draw(kJudgingBatches, best);
  Evidence verdict = tuner.mean_evidence(judges, best.parameters);
  const auto improves = [&](KernelShape shape) {
    Candidate rival = reshaped(best, shape, goal.learns_metric);
    tuner.descend(rival, kSteps / 2, knob("R3", 0.12));
    Evidence result = tuner.mean_evidence(judges, rival.parameters);
    if (knob("DBG", 0) > 0)
      std::printf("  shape %d: loo %.4f ev %.2f\n", int(shape),
                  result.leave_one_out / verdict.leave_one_out, result.value - verdict.value);
    if (!(result.leave_one_out < verdict.leave_one_out)) return false;
    best = std::move(rival);
    verdict = std::move(result);
    return true;
  };
  if (!goal.shape && !improves(KernelShape::matern12) && improves(KernelShape::matern52)) {
    improves(KernelShape::rbf);
  }
  return {fold_into(goal.metric, best.parameters), best.parameters.shape,
          std::exp(best.parameters.log_noise), verdict.freedom / neighbourhoods.coverage()};
}

}  // namespace condex
