#include "kernel/tuning/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "kernel/landmarks/landmarks.hpp"
#include "kernel/tuning/descent.hpp"
#include "kernel/tuning/starting_metric.hpp"
#include "objective/metric.hpp"

namespace condex {
namespace {

// The descent has three legs, with a choice of shape after each of the first two. An earlier fit
// replaces the first, and a stand-in skips the second.
constexpr Index kFirstSteps = 20;
constexpr Index kMiddleSteps = 24;
constexpr Index kLastSteps = 12;
constexpr double kFirstRate = 0.35;
constexpr double kLaterRate = 0.2;
// A rival descends the error on the teachers' rows, from the start or from an earlier fit's rival.
constexpr Index kTaughtSteps = 64;
constexpr Index kResumedSteps = 16;
constexpr double kTaughtRate = 0.25;
// For the same cost, more rows tell more about the metric than more landmarks do.
constexpr Index kRowsPerLandmark = 4;
constexpr Index kFewLandmarks = 150;

Candidate first_candidate(const Observations& data, const Encoder& encoder, const TuningGoal& goal,
                          Random& random, const Executor& executor) {
  KernelParameters start{.shape = goal.shape.value_or(KernelShape::matern32),
                         .log_scales = Vector::Zero(data.points.rows()),
                         .mixing = {},
                         .log_noise = std::log(0.1)};
  if (goal.learns_metric) {
    start.log_scales = screened_log_scales(data, encoder, executor);
    const Matrix few = data.points(Eigen::all, random.sample(data.points.cols(), 256));
    start.log_scales.array() -=
        std::log(median_distance(distinct_points(start.embed(few, executor)), executor));
  }
  return {std::move(start)};
}

std::vector<Range> features_by_column(const Encoder& encoder) {
  std::vector<Range> features(encoder.inputs());
  for (Index j = 0; j < encoder.inputs(); ++j) features[j] = encoder.features_of(j);
  return features;
}

// Parameters of the earlier fit, for this encoder's features. Those that are new get the least
// scale.
KernelParameters carried_over(KernelParameters parameters, const Tuning& earlier,
                              std::optional<KernelShape> shape, const Encoder& encoder) {
  if (std::ssize(earlier.features) != encoder.inputs()) {
    fail("the kernel was tuned on other columns");
  }
  parameters.shape = shape.value_or(parameters.shape);
  const Vector old = parameters.log_scales;
  parameters.log_scales.setConstant(encoder.features(), old.minCoeff());
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const Range own = encoder.features_of(j);
    const Index shared = std::min(own.size(), earlier.features[j].size());
    parameters.log_scales.segment(own.begin, shared) =
        old.segment(earlier.features[j].begin, shared);
  }
  return parameters;
}

// The share of the error that is worth one step to a smoother kernel, which needs several times
// fewer landmarks. On many rows those are most of a fit's cost, and the shapes' errors often tie.
double smoothness_allowance(Index rows) {
  constexpr double kMaxAllowance = 0.002;
  constexpr double kManyRows = 200'000;
  return kMaxAllowance * std::min(1.0, static_cast<double>(rows) / kManyRows);
}

// Tries a rougher kernel, and then smoother ones for as long as they help. Each is judged at its
// best overall scale, since a smoother kernel needs a shorter one.
void choose_shape(KernelParameters& best, Descent descent, Index rows) {
  constexpr double kRougherStep = -0.8;
  constexpr double kSmootherStep = 0.5;
  constexpr int kMaxSteps = 6;
  constexpr Index kBatches = 8;
  descent.measure = leave_one_out;
  const std::vector<Batch> judges = descent.draw(kBatches, best);
  double min_error = descent.mean(judges, best).error;
  const auto improves = [&](int direction, double step) {
    const auto shape = static_cast<KernelShape>(static_cast<int>(best.shape) + direction);
    double to_beat = min_error * (1 + direction * smoothness_allowance(rows));
    KernelParameters rival = best;
    rival.shape = shape;
    double last = INFINITY;
    for (int taken = 0; taken < (descent.learns_metric ? kMaxSteps : 1); ++taken) {
      if (descent.learns_metric) rival.log_scales.array() += step;
      const double error = descent.mean(judges, rival).error;
      if (!(error < last)) break;
      last = error;
      if (error >= to_beat) continue;
      best = rival;
      min_error = to_beat = error;
    }
    return best.shape == shape;
  };
  if (best.shape != KernelShape::matern12 && improves(-1, kRougherStep)) return;
  while (best.shape != KernelShape::rbf && improves(1, kSmootherStep)) {
  }
}

// The marginal likelihood rewards filling in between neighbours, which is of no use for a later
// date or a new group. So a rival descends the error on the teachers' held-out rows. It may have
// seen the judge's rows that way, and must win clearly.
void challenge(Candidate& best, const Candidate& rival, Descent last, const Neighbourhoods& judge) {
  constexpr double kClearWin = 2;  // In standard errors.
  constexpr Index kJudgingBatches = 12;
  last.sources = {&judge, 1};
  std::vector<Batch> judges = last.draw(kJudgingBatches, best.parameters);
  std::ranges::move(last.draw(kJudgingBatches, rival.parameters), std::back_inserter(judges));
  const auto errors = [&](const Candidate& candidate) {
    BlockLosses losses(std::ssize(judges), 1);
    std::ranges::transform(last.each(judges, candidate.parameters), losses.data(),
                           &Evidence::error);
    return losses;
  };
  if (improvement(errors(best), errors(rival))[0] > kClearWin) best = rival;
}

Mahalanobis fold_into(Mahalanobis metric, const KernelParameters& parameters) {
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
  Mahalanobis start = goal.learns_metric
                          ? focus_on_bulk(goal.metric, features, data.rows, random, executor)
                          : goal.metric;
  const Encoder& encoder = features.encoder();
  const std::vector<Split>& teachers = goal.splits.teachers;
  const Split* judge =
      teachers.empty() || goal.splits.judges.empty() ? nullptr : &goal.splits.judges.back();
  if (goal.ignores_drift && goal.learns_metric) {
    start = without_drift(start, features, data.rows, judge, executor);
  }
  const Observer observer(features, data, response, start);
  // The rows that judge the result stay out of the likelihood.
  const Dataset& seen =
      judge == nullptr || judge->train.total() < data.total() / 2 ? data : judge->train;
  const Index few =
      std::min(goal.landmarks, std::max(kFewLandmarks, seen.total() / kRowsPerLandmark));
  const Neighbourhoods wide(observer, seen, nullptr, few, random, executor);
  // Fewer landmarks than the final model's would favour too smooth a kernel.
  const Neighbourhoods dense(observer, seen, nullptr, goal.landmarks, random, executor);
  const Descent coarse{marginal_likelihood, {&wide, 1}, encoder,
                       goal.learns_metric,  random,     executor};
  Descent fine = coarse;
  fine.sources = {&dense, 1};
  const Candidate first = first_candidate(wide.observations(), encoder, goal, random, executor);
  Candidate best = first;
  if (goal.earlier) {
    best.parameters = carried_over(goal.earlier->parameters, *goal.earlier, goal.shape, encoder);
  } else {
    coarse.run(best, kFirstSteps, kFirstRate);
    if (!goal.shape) choose_shape(best.parameters, fine, data.total());
  }
  Tuning tuning{best.parameters, features_by_column(encoder),
                goal.earlier && goal.splits.random ? goal.earlier->landmarks : std::nullopt};
  const Index dims = features.size();
  // A mixing matrix with about as many entries as there are rows would memorize them.
  if (goal.learns_metric && dims > 1 && dims <= Mahalanobis::kMaxMixed &&
      seen.total() >= 2 * dims * dims) {
    best.parameters.mixing = Matrix::Identity(dims, dims);
  }
  if (!goal.stands_in) {
    coarse.run(best, kMiddleSteps, kLaterRate);
    if (!goal.shape) choose_shape(best.parameters, fine, data.total());
  }
  // Labels say too little for the few rows of a dense neighbourhood to refine a metric.
  (goal.stands_in || data.loss.classifies() ? coarse : fine).run(best, kLastSteps, kLaterRate);

  if (goal.learns_metric && judge != nullptr) {
    const auto around = [&](const Split& split) {
      return Neighbourhoods(observer, split.train, &split.held_out, goal.landmarks, random,
                            executor);
    };
    std::vector<Neighbourhoods> parts;
    std::ranges::transform(teachers, std::back_inserter(parts), around);
    const Descent held_out{held_out_likelihood, parts, encoder, true, random, executor};
    Candidate rival = first;
    const std::optional<KernelParameters> taught =
        goal.earlier ? goal.earlier->taught : std::nullopt;
    if (goal.earlier && taught)
      rival.parameters = carried_over(*taught, *goal.earlier, goal.shape, encoder);
    held_out.run(rival, taught ? kResumedSteps : kTaughtSteps, kTaughtRate);
    tuning.taught = rival.parameters;
    challenge(best, rival, held_out, around(*judge));
  }
  const KernelParameters& chosen = best.parameters;
  return {fold_into(start, chosen), chosen.shape, std::exp(chosen.log_noise), std::move(tuning)};
}

}  // namespace condex
