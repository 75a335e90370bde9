#include "kernel/tuning/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "kernel/landmarks/landmarks.hpp"
#include "kernel/tuning/descent.hpp"

namespace condex {
namespace {

constexpr Index kSteps = 32;
constexpr Index kJudgingBatches = 12;

// An outlier inflates a standard deviation until the feature's other values are all alike, which is
// too flat a start for the descent. Such features are centred and scaled by their bulk instead.
Mahalanobis focus_on_bulk(Mahalanobis metric, const FeatureSpace& features, const Rows& rows,
                          Random& random, const Executor& executor) {
  constexpr Index kSample = 2048;
  constexpr double kNarrow = 0.8;  // Below an indicator's range; a normal's is 3.3.
  const Matrix points = features.points(rows.sample(random, kSample), metric, executor);
  const Index tail = points.cols() / 20;
  for (Index f = 0; f < points.rows(); ++f) {
    Vector values = points.row(f);
    std::ranges::sort(values);
    const double range = values[values.size() - 1 - tail] - values[tail];
    if (range == 0 || range >= kNarrow) continue;
    metric.centre[f] += values[values.size() / 2] / metric.scales[f];
    metric.scales[f] *= 2 * kNarrow / range;
  }
  return metric;
}

// Whether nearly all later values exceed all the earlier ones.
bool rises(const Vector& earlier, const Vector& later) {
  if (earlier.size() == 0) return false;
  return 10 * (later.array() > earlier.maxCoeff()).count() > 9 * later.size();
}

// A feature such as the date drifts one way through the training rows and on into the held-out
// ones. A kernel swings wildly beyond its data, so it ignores such a feature.
Mahalanobis without_drift(Mahalanobis metric, const FeatureSpace& features, const Split& split,
                          const Executor& executor) {
  constexpr Index kSample = 2048;
  const Matrix seen = features.points(split.train.rows.sample(kSample), metric, executor);
  const Matrix next = features.points(split.held_out.rows.sample(kSample), metric, executor);
  for (Index f = 0; f < seen.rows(); ++f) {
    for (const double sign : {1.0, -1.0}) {
      const Vector past = sign * seen.row(f);
      const Index half = past.size() / 2;
      if (rises(past.head(half), past.tail(half)) && rises(past, sign * next.row(f))) {
        metric.scales[f] = 0;
      }
    }
  }
  return metric;
}

Candidate first_candidate(const Matrix& points, const TuningGoal& goal, Random& random,
                          const Executor& executor) {
  Candidate candidate{{.shape = goal.shape.value_or(KernelShape::matern32),
                       .log_scales = Vector::Zero(points.rows()),
                       .mixing = {},
                       .log_noise = std::log(0.1)}};
  if (goal.learns_metric) {
    const Matrix few = distinct_points(points(Eigen::all, random.sample(points.cols(), 256)));
    candidate.parameters.log_scales.array() -= std::log(median_distance(few, executor));
  }
  return candidate;
}

// Tries the rougher kernel, and then smoother ones for as long as they help.
void choose_shape(Candidate& best, const Descent& descent) {
  const std::vector<Batch> judges = descent.draw(kJudgingBatches, best.parameters);
  double least_error = descent.mean(judges, best.parameters).error;
  // A rougher kernel fits about as well with longer scales, which is where its descent starts.
  const auto improves = [&](KernelShape shape, double log_scale_shift) {
    Candidate rival = best;
    rival.parameters.shape = shape;
    if (descent.learns_metric) rival.parameters.log_scales.array() += log_scale_shift;
    descent.run(rival, kSteps / 2, 0.12);
    const double error = descent.mean(judges, rival.parameters).error;
    if (!(error < least_error)) return false;
    best = std::move(rival);
    least_error = error;
    return true;
  };
  if (!improves(KernelShape::matern12, -0.8) && improves(KernelShape::matern52, 0.25)) {
    improves(KernelShape::rbf, 0.25);
  }
}

// The marginal likelihood rewards filling in between neighbours, which is of no use for a later
// date or a new group. So a rival descends the error on the teachers' held-out rows. It may have
// seen the judge's rows that way, and must win clearly.
void challenge(Candidate& best, Candidate rival, const Descent& held_out,
               const Neighbourhoods& judge) {
  constexpr double kMargin = 0.96;
  held_out.run(rival, 2 * kSteps, 0.25);
  Descent last = held_out;
  last.sources = {&judge, 1};
  double incumbent_error = 0;
  double rival_error = 0;
  for (const Candidate* host : {&best, &rival}) {
    const std::vector<Batch> judges = last.draw(kJudgingBatches, host->parameters);
    incumbent_error += held_out.mean(judges, best.parameters).error;
    rival_error += held_out.mean(judges, rival.parameters).error;
  }
  if (rival_error < kMargin * incumbent_error) best = std::move(rival);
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
  const std::vector<Split>& teachers = goal.splits.teachers;
  const Split* judge =
      teachers.empty() || goal.splits.judges.empty() ? nullptr : &goal.splits.judges.back();
  if (goal.ignores_drift && goal.learns_metric && judge != nullptr) {
    start = without_drift(std::move(start), features, *judge, executor);
  }
  const Observer observer(features, data, response, start);
  // The rows that judge the result stay out of the likelihood.
  const Dataset& seen =
      judge == nullptr || judge->train.total() < data.total() / 2 ? data : judge->train;
  const Neighbourhoods whole(observer, seen, nullptr, goal.landmarks, random, executor);
  const Descent descent{marginal_likelihood, {&whole, 1}, features.encoder(),
                        goal.learns_metric,  random,      executor};
  const Candidate first = first_candidate(whole.points(), goal, random, executor);
  Candidate best = first;
  descent.run(best, kSteps, 0.35);
  const Index dims = features.size();
  // A mixing matrix with about as many entries as there are rows would memorize them.
  if (goal.learns_metric && dims > 1 && dims <= Mahalanobis::kMostMixed &&
      seen.total() >= 2 * dims * dims) {
    best.parameters.mixing = Matrix::Identity(dims, dims);
  }
  descent.run(best, kSteps, 0.2);
  if (!goal.shape) choose_shape(best, descent);

  if (goal.learns_metric && judge != nullptr) {
    const auto around = [&](const Split& split) {
      return Neighbourhoods(observer, split.train, &split.held_out, goal.landmarks, random,
                            executor);
    };
    std::vector<Neighbourhoods> parts;
    std::ranges::transform(teachers, std::back_inserter(parts), around);
    challenge(best, first, {held_out_likelihood, parts, features.encoder(), true, random, executor},
              around(*judge));
  }
  const KernelParameters& chosen = best.parameters;
  const Evidence verdict = descent.mean(descent.draw(kJudgingBatches, chosen), chosen);
  return {fold_into(start, chosen), chosen.shape, std::exp(chosen.log_noise),
          verdict.freedom / whole.coverage()};
}

}  // namespace condex
