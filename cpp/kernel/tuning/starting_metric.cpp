#include "kernel/tuning/starting_metric.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace condex {
namespace {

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

}  // namespace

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

}  // namespace condex
