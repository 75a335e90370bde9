#include "kernel/tuning/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "kernel/landmarks/landmarks.hpp"
#include "kernel/tuning/descent.hpp"
#include "objective/metric.hpp"

namespace condex {
namespace {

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

// A feature such as the date drifts one way through the points that were seen, which are in order,
// and on into the next ones. A kernel would carry its last wiggle forwards, so it ignores such a
// feature.
void ignore_drift(const Matrix& seen, const Matrix& next, Mahalanobis& metric) {
  for (Index f = 0; f < seen.rows(); ++f) {
    for (const double sign : {1.0, -1.0}) {
      const Vector past = sign * seen.row(f);
      const Index half = past.size() / 2;
      if (rises(past.head(half), past.tail(half)) && rises(past, sign * next.row(f))) {
        metric.scales[f] = 0;
      }
    }
  }
}

// The user's split says which rows come next. Without one, those of the latest dates do.
Mahalanobis without_drift(const Mahalanobis& metric, const FeatureSpace& features, const Rows& rows,
                          const Split* split, const Executor& executor) {
  constexpr Index kSample = 2048;
  const auto points = [&](const Rows& some) { return features.points(some, metric, executor); };
  Mahalanobis steady = metric;
  if (split != nullptr) {
    const Matrix seen = points(split->train.rows.sample(kSample));
    ignore_drift(seen, points(split->held_out.rows.sample(kSample)), steady);
    return steady;
  }
  for (Index j = 0; j < rows.schema().width(); ++j) {
    if (rows.schema()[j].kind != ColumnKind::date) continue;
    const Rows sample = rows.sample(kSample);
    std::vector<double> dates(sample.size());
    sample.read_column(j, sample.all(), dates.data());
    std::vector<Index> order;
    for (Index i = 0; i < sample.size(); ++i) {
      if (!std::isnan(dates[i])) order.push_back(i);
    }
    std::ranges::stable_sort(order, {}, [&](Index i) { return dates[i]; });
    const Matrix ordered = points(sample)(Eigen::all, order);
    const Index latest = ordered.cols() / 3;
    ignore_drift(ordered.leftCols(ordered.cols() - latest), ordered.rightCols(latest), steady);
  }
  return steady;
}

// For each feature, the share of the responses' variance that it explains alone: by its value, or
// by its distance from the mean.
Vector shares_explained(const Observations& data) {
  const Vector weights = data.weights / data.weights.sum();
  const Matrix responses = (data.responses * weights.asDiagonal()).transpose();
  Vector shares = Vector::Zero(data.points.rows());
  Matrix values = data.points;
  for (int turn = 0; turn < 2; ++turn) {
    values.colwise() -= Vector(values * weights);
    const Vector variances = (values.cwiseAbs2() * weights).cwiseMax(1e-12);
    const Vector squares = multiply(values, responses, Executor()).rowwise().squaredNorm();
    shares = shares.cwiseMax(squares.cwiseQuotient(variances));
    values = values.cwiseAbs();
  }
  return shares;
}

// Among thousands of columns, a descent from equal scales cannot feel the few that matter. So a
// column starts with the share that it explains beyond what the luckiest of them would by chance.
Vector screened_log_scales(const Observations& data, const Encoder& encoder) {
  // The share that is spread over all columns alike.
  constexpr double kUnscreened = 0.2;
  const Vector shares = shares_explained(data);
  const auto columns = static_cast<double>(encoder.inputs());
  const double luck = std::sqrt(2 * std::log(columns + 1));
  Vector log_scales(shares.size());
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const Range own = encoder.features_of(j);
    const auto size = static_cast<double>(own.size());
    // Wilson and Hilferty's approximation of a quantile of χ².
    const double variance = 2 / (9 * std::max(size, 1.0));
    const double chi2 = size * std::pow(1 - variance + luck * std::sqrt(variance), 3);
    const double chance = -std::expm1(-chi2 / static_cast<double>(data.points.cols()));
    const double share = std::clamp(shares.segment(own.begin, own.size()).sum() - chance, 0.0, 1.0);
    log_scales.segment(own.begin, own.size()).fill(std::log(share + kUnscreened / columns) / 2);
  }
  return log_scales;
}

Candidate first_candidate(const Observations& data, const Encoder& encoder, const TuningGoal& goal,
                          Random& random, const Executor& executor) {
  KernelParameters start{.shape = goal.shape.value_or(KernelShape::matern32),
                         .log_scales = Vector::Zero(data.points.rows()),
                         .mixing = {},
                         .log_noise = std::log(0.1)};
  if (goal.learns_metric) {
    start.log_scales = screened_log_scales(data, encoder);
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

// The parameters for this encoder's features. Those that are new get the least scale.
KernelParameters carried_over(const Tuning& earlier, const Encoder& encoder) {
  if (std::ssize(earlier.features) != encoder.inputs()) {
    fail("the kernel was tuned on other columns");
  }
  const Vector& old = earlier.parameters.log_scales;
  KernelParameters parameters = earlier.parameters;
  parameters.log_scales.setConstant(encoder.features(), old.minCoeff());
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const Range own = encoder.features_of(j);
    const Index shared = std::min(own.size(), earlier.features[j].size());
    parameters.log_scales.segment(own.begin, shared) =
        old.segment(earlier.features[j].begin, shared);
  }
  return parameters;
}

// Tries a rougher kernel, and then smoother ones for as long as they help. Each is judged at its
// best overall scale, since a smoother kernel needs a shorter one.
void choose_shape(KernelParameters& best, const Descent& descent) {
  constexpr double kRougherStep = -0.8;
  constexpr double kSmootherStep = 0.5;
  constexpr int kMaxSteps = 6;
  constexpr Index kBatches = 8;
  const std::vector<Batch> judges = descent.draw(kBatches, best);
  double least_error = descent.mean(judges, best).error;
  const auto improves = [&](int direction, double step) {
    const auto shape = static_cast<KernelShape>(static_cast<int>(best.shape) + direction);
    const double before = least_error;
    KernelParameters rival = best;
    rival.shape = shape;
    double last = INFINITY;
    for (int taken = 0; taken < (descent.learns_metric ? kMaxSteps : 1); ++taken) {
      if (descent.learns_metric) rival.log_scales.array() += step;
      const double error = descent.mean(judges, rival).error;
      if (!(error < last)) break;
      last = error;
      if (error < least_error) std::tie(best, least_error) = std::pair(rival, error);
    }
    return least_error < before;
  };
  if (best.shape != KernelShape::matern12 && improves(-1, kRougherStep)) return;
  while (best.shape != KernelShape::rbf && improves(1, kSmootherStep)) {
  }
}

// The marginal likelihood rewards filling in between neighbours, which is of no use for a later
// date or a new group. So a rival descends the error on the teachers' held-out rows. It may have
// seen the judge's rows that way, and must win clearly.
void challenge(Candidate& best, Candidate rival, const Descent& held_out,
               const Neighbourhoods& judge) {
  constexpr double kClearWin = 2;  // In standard errors.
  constexpr Index kSteps = 64;
  constexpr Index kJudgingBatches = 12;
  held_out.run(rival, kSteps, 0.25);
  Descent last = held_out;
  last.sources = {&judge, 1};
  std::vector<Batch> judges = last.draw(kJudgingBatches, best.parameters);
  std::ranges::move(last.draw(kJudgingBatches, rival.parameters), std::back_inserter(judges));
  const auto errors = [&](const Candidate& candidate) {
    BlockLosses losses(std::ssize(judges), 1);
    std::ranges::transform(last.each(judges, candidate.parameters), losses.data(),
                           &Evidence::error);
    return losses;
  };
  if (improvement(errors(best), errors(rival))[0] > kClearWin) best = std::move(rival);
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
  // For the same cost, more rows tell more about the metric than more landmarks do.
  constexpr double kRowsPerLandmark = 4;
  constexpr Index kFewLandmarks = 150;
  const Index useful = std::max(
      kFewLandmarks, static_cast<Index>(static_cast<double>(seen.total()) / kRowsPerLandmark));
  const Neighbourhoods whole(observer, seen, nullptr, std::min(goal.landmarks, useful), random,
                             executor);
  const Descent descent{marginal_likelihood, {&whole, 1}, features.encoder(),
                        goal.learns_metric,  random,      executor};
  const Candidate first = first_candidate(whole.observations(), encoder, goal, random, executor);
  Candidate best = first;
  constexpr Index kFirstSteps = 20;
  constexpr Index kMiddleSteps = 24;
  constexpr Index kLastSteps = 12;
  constexpr double kFirstRate = 0.35;
  constexpr double kLastRate = 0.2;
  const auto reshape = [&] {
    if (goal.shape) return;
    // Too few landmarks would favour the smoothest kernel.
    const Neighbourhoods dense(observer, seen, nullptr, goal.landmarks, random, executor);
    choose_shape(best.parameters,
                 {leave_one_out, {&dense, 1}, encoder, goal.learns_metric, random, executor});
  };
  if (goal.earlier) {
    best.parameters = carried_over(*goal.earlier, encoder);
  } else {
    descent.run(best, kFirstSteps, kFirstRate);
    reshape();
  }
  Tuning tuning{best.parameters, features_by_column(encoder),
                goal.earlier ? goal.earlier->landmarks : std::nullopt};
  const Index dims = features.size();
  // A mixing matrix with about as many entries as there are rows would memorize them.
  if (goal.learns_metric && dims > 1 && dims <= Mahalanobis::kMostMixed &&
      seen.total() >= 2 * dims * dims) {
    best.parameters.mixing = Matrix::Identity(dims, dims);
  }
  if (!goal.stands_in) {
    descent.run(best, kMiddleSteps, kLastRate);
    reshape();
  }
  descent.run(best, kLastSteps, kLastRate);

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
  return {fold_into(start, chosen), chosen.shape, std::exp(chosen.log_noise), std::move(tuning)};
}

}  // namespace condex
