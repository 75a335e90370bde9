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

// Two views of each feature, one above the other: its value, and its distance from the mean. Both
// are centred.
Matrix views_of(const Matrix& points, const Vector& weights) {
  Matrix views(2 * points.rows(), points.cols());
  views.topRows(points.rows()) = points.colwise() - points * weights;
  views.bottomRows(points.rows()) = views.topRows(points.rows()).cwiseAbs();
  views.colwise() -= Vector(views * weights);
  return views;
}

Vector better_view(const Vector& values) {
  return values.reshaped(Eigen::AutoSize, 2).rowwise().maxCoeff();
}

// For each view, the share of the responses' variance that it explains alone. `responses` are
// multiplied by the weights.
Vector shares_explained(const Matrix& views, const Matrix& responses, const Vector& weights) {
  const Vector variances = (views.cwiseAbs2() * weights).cwiseMax(1e-12);
  const Matrix covariances = multiply(views, responses, Executor(), Transposed::right);
  return covariances.rowwise().squaredNorm().cwiseQuotient(variances);
}

// For each view, the most that its product with another explains, less what the luckiest product
// would by chance. Li's principal Hessian directions (1992) come from the same moments.
Vector shares_explained_in_pairs(const Matrix& views, const Matrix& responses,
                                 const Vector& weights, const Executor& executor) {
  constexpr double kMaxProducts = 1e9;
  const auto pairs = static_cast<double>(views.rows() * views.rows());
  if (pairs * static_cast<double>(responses.size()) > kMaxProducts) {
    return Vector::Zero(views.rows());
  }
  const Matrix squares = views.cwiseAbs2();
  const Vector spreads = responses.colwise().squaredNorm();
  Vector best(views.rows());
  // All pairs at once would take far more memory than a short, wide table does.
  constexpr Index kBlock = 256;
  for (const Range block : Range{0, views.rows()}.split(kBlock)) {
    const auto moments = [&](const Matrix& factors, const Vector& by) {
      return multiply(factors.middleRows(block.begin, block.size()) * by.asDiagonal(), factors,
                      executor, Transposed::right);
    };
    Matrix explained = -(1 + 2 * std::log(pairs)) * moments(squares, spreads);
    for (const auto response : responses.rowwise()) {
      explained += moments(views, response).cwiseAbs2();
    }
    explained.array() /= moments(squares, weights).array().max(1e-12);
    // A feature is not paired with either view of itself.
    const Index features = views.rows() / 2;
    for (Index i = 0; i < block.size(); ++i) {
      const Index own = (block.begin + i) % features;
      explained(i, own) = explained(i, own + features) = 0;
    }
    best.segment(block.begin, block.size()) = explained.rowwise().maxCoeff();
  }
  return best;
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

Vector screened_log_scales(const Observations& data, const Encoder& encoder,
                           const Executor& executor) {
  // The share that is spread over all columns alike.
  constexpr double kUnscreened = 0.2;
  const Vector weights = data.weights / data.weights.sum();
  const Matrix responses = data.responses * weights.asDiagonal();
  const Matrix views = views_of(data.points, weights);
  const Vector shares = better_view(shares_explained(views, responses, weights));
  // A product is weighed by both of its scales, so each takes the root of its share.
  const Vector paired =
      better_view(shares_explained_in_pairs(views, responses, weights, executor)).cwiseSqrt();
  const auto columns = static_cast<double>(encoder.inputs());
  const double luck = std::sqrt(2 * std::log(columns + 1));
  Vector log_scales(shares.size());
  for (Index j = 0; j < encoder.inputs(); ++j) {
    const Range own = encoder.features_of(j);
    if (own.size() == 0) continue;
    const auto size = static_cast<double>(own.size());
    // Wilson and Hilferty's approximation of a quantile of χ².
    const double variance = 2 / (9 * size);
    const double chi2 = size * std::pow(1 - variance + luck * std::sqrt(variance), 3);
    const double chance = -std::expm1(-chi2 / static_cast<double>(data.points.cols()));
    const double alone = shares.segment(own.begin, own.size()).sum() - chance;
    const double in_pairs = paired.segment(own.begin, own.size()).maxCoeff();
    const double share = std::min(1.0, std::max(alone, in_pairs));
    log_scales.segment(own.begin, own.size()).fill(std::log(share + kUnscreened / columns) / 2);
  }
  return log_scales;
}

}  // namespace condex
