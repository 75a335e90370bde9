#include "kernel/tuning/neighbourhoods.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernel/landmarks/kmeans.hpp"

namespace condex {
namespace {

constexpr Index kMaxLandmarks = 192;
constexpr Index kMaxRows = 1536;
constexpr Index kMaxHeldOut = 8192;
constexpr Index kMinHeldOut = 128;
// A neighbourhood of one class is fitted perfectly, which says nothing of the boundary's noise.
constexpr double kMinClassError = 0.05;

// A batch costs its rows times its landmarks squared. Tuning should not outlast the solve, so that
// cost is held in proportion to the data.
Index affordable_landmarks(Index rows, Index landmarks) {
  constexpr double kMinCost = 2e6;
  constexpr double kCostPerRow = 800;
  const double cost = std::max(kMinCost, kCostPerRow * static_cast<double>(rows));
  const double rows_per_landmark = static_cast<double>(rows) / static_cast<double>(landmarks);
  const double count = std::max(std::cbrt(cost / rows_per_landmark), std::sqrt(cost / kMaxRows));
  return std::min({landmarks, kMaxLandmarks, static_cast<Index>(count)});
}

// The `count` columns nearest to `centre`, in increasing order.
std::vector<Index> nearest(const Matrix& points, const Vector& centre, Index count) {
  const Vector distances = (points.colwise() - centre).colwise().squaredNorm();
  std::vector<Index> columns(points.cols());
  std::iota(columns.begin(), columns.end(), 0);
  count = std::min(count, points.cols());
  std::ranges::nth_element(columns, columns.begin() + count - 1, {},
                           [&](Index i) { return std::pair(distances[i], i); });
  columns.resize(count);
  std::ranges::sort(columns);
  return columns;
}

// Moving the origin into the batch keeps its sums of squares from cancelling.
Observations select(const Observations& all, const std::vector<Index>& rows, const Vector& origin) {
  return {all.points(Eigen::all, rows).colwise() - origin, all.responses(Eigen::all, rows),
          all.weights(rows) / all.weights(rows).mean()};
}

// Pulls in the few responses that lie further beyond the others than those range. A metric that
// isolated such a row would explain it, and then put a spike there.
void fence_in(Matrix& responses) {
  const Index tail = std::max<Index>(1, responses.cols() / 100);
  for (auto row : responses.rowwise()) {
    Vector sorted = row;
    std::ranges::sort(sorted);
    if (sorted.size() <= 2 * tail) return;
    const double low = sorted[tail];
    const double high = sorted[sorted.size() - 1 - tail];
    if (high > low) row = row.cwiseMax(2 * low - high).cwiseMin(2 * high - low);
  }
}

}  // namespace

Observer::Observer(const FeatureSpace& features, const Dataset& data,
                   const WorkingResponse& response, const Mahalanobis& metric)
    : features_(features), response_(response), metric_(metric) {
  if (data.loss.link() != Link::log) return;
  const Dataset rows = data.sample(kMaxHeldOut);
  Outcomes outcomes;
  rows.read(rows.rows.all(), outcomes);
  std::vector<double>& positive = outcomes.targets;
  std::erase(positive, 0.0);
  std::ranges::sort(positive);
  if (!positive.empty()) log_shift_ = positive[positive.size() / 20] / 2;
}

// Under a log link the kernel models a logarithm, whose smoothness is not that of the gradient.
std::vector<double> Observer::responses(const Objective& loss, const Outcomes& outcomes) const {
  if (loss.link() != Link::log) return response_(outcomes);
  std::vector<double> values(outcomes.targets.size());
  for (Index i = 0; i < std::ssize(values); ++i) {
    const double mean = std::exp(outcomes.offsets[i] + response_.constant()[i % loss.outputs()]);
    values[i] = std::log((outcomes.targets[i] + log_shift_) / (mean + log_shift_));
  }
  return values;
}

Observations Observer::sample(const Dataset& data, Index count, Random& random,
                              const Executor& executor) const {
  const Dataset rows = data.sample(random, count);
  Outcomes outcomes;
  rows.read(rows.rows.all(), outcomes);
  Matrix values =
      Matrix::Map(responses(data.loss, outcomes).data(), data.loss.outputs(), rows.size());
  Vector weights = Vector::Map(outcomes.weights.data(), rows.size());
  if (data.loss.traits().quadratic) fence_in(values);
  // A robust fit ignores a gross outlier, which even when clipped would pass for noise here.
  constexpr double kGross = 10;
  constexpr double kIgnored = 1e-9;
  for (Index i = 0; data.loss.traits().robust && i < values.size(); ++i) {
    const double residual =
        outcomes.targets[i] - outcomes.offsets[i] - response_.constant()[i % values.rows()];
    if (std::abs(residual) > kGross * std::abs(values(i))) weights[i / values.rows()] *= kIgnored;
  }
  return {features_.points(rows.rows, metric_, executor), std::move(values), std::move(weights)};
}

Neighbourhoods::Neighbourhoods(const Observer& observer, const Dataset& fitted,
                               const Dataset* held_out, Index landmarks, Random& random,
                               const Executor& executor)
    : min_error_(fitted.loss.classifies() ? kMinClassError : Batch().min_error) {
  landmarks = std::min(landmarks, fitted.total());
  batch_landmarks_ = affordable_landmarks(fitted.total(), landmarks);
  batch_rows_ = std::min(kMaxRows, fitted.total() * batch_landmarks_ / landmarks);
  const Index pool_rows =
      batch_rows_ < kMaxRows ? fitted.total() : batch_rows_ * landmarks / batch_landmarks_;
  fitted_ = observer.sample(fitted, pool_rows, random, executor);
  if (held_out != nullptr) held_out_ = observer.sample(*held_out, kMaxHeldOut, random, executor);
  const Vector means = fitted_.responses * fitted_.weights / fitted_.weights.sum();
  fitted_.responses.colwise() -= means;
  if (held_out != nullptr) held_out_.responses.colwise() -= means;
  const double spread =
      fitted_.responses.stableNorm() / std::sqrt(static_cast<double>(fitted_.points.cols()));
  if (spread == 0) return;
  fitted_.responses /= spread;
  held_out_.responses /= spread;
}

std::vector<Batch> Neighbourhoods::draw(Index count, const KernelParameters& parameters,
                                        Random& random, const Executor& executor) const {
  const bool holds_out = held_out_.points.cols() > 0;
  const Matrix fitted = parameters.embed(fitted_.points, executor);
  const Matrix held_out = holds_out ? parameters.embed(held_out_.points, executor) : Matrix();
  const Matrix& centres = holds_out ? held_out : fitted;
  const std::uint64_t seed = random.bits();
  std::vector<Batch> batches(count);
  executor.for_each(count, [&](Index number, int) {
    Random own(random_bits(seed, number));
    const Vector centre = centres.col(own.below(centres.cols()));
    const std::vector<Index> rows = nearest(fitted, centre, batch_rows_);
    const Vector origin = fitted_.points.col(rows.front());
    Batch& batch = batches[number];
    batch.fitted = select(fitted_, rows, origin);
    batch.min_error = min_error_;
    batch.landmarks = batch.fitted.points(
        Eigen::all, kmeans_plus_plus(fitted(Eigen::all, rows), batch_landmarks_, own, Executor()));
    if (!holds_out) return;
    const auto share = static_cast<Index>(coverage() * static_cast<double>(held_out.cols()));
    batch.held_out =
        select(held_out_, nearest(held_out, centre, std::max(share, kMinHeldOut)), origin);
  });
  return batches;
}

}  // namespace condex
