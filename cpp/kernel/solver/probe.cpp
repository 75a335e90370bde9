#include "kernel/solver/probe.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "base/statistics.hpp"

namespace condex {
namespace {

Index probe_size(const Dataset& source, const Dataset& training) {
  constexpr Index kTrainingRows = 512;
  constexpr Index kValidationRows = 8192;
  const bool same_table = &source.rows.origin() == &training.rows.origin();
  return same_table ? kTrainingRows : kValidationRows;
}

double target_range(const Dataset& data) {
  double lowest = kInfinity;
  double highest = -lowest;
  const Index width = data.loss.targets_per_row();
  for (Index i = 0; i < data.size(); ++i) {
    for (const double y : data.targets.subspan(data.rows.position(i) * width, width)) {
      lowest = std::min(lowest, y);
      highest = std::max(highest, y);
    }
  }
  std::array extremes{-lowest, highest};
  data.team().maximize(extremes);
  lowest = -extremes[0];
  highest = extremes[1];
  return highest > lowest ? highest - lowest : std::max(std::abs(highest), 1e-300);
}

}  // namespace

Probe::Probe(const Basis& basis, const Dataset& source, const Dataset& training,
             const Executor& executor)
    : basis_(&basis), executor_(executor), rows_(source.sample(probe_size(source, training))) {
  rows_.read(rows_.rows.all(), outcomes_);
  if (!training.loss.classifies()) range_ = target_range(training);
}

Matrix Probe::scores(const Matrix& coefficients) const {
  return RowOperator(*basis_, Precision::float64, executor_).scores(rows_, coefficients);
}

double Probe::float32_error(const Matrix& coefficients, const Matrix& scores) const {
  // At these limits float32 adds a part in 10⁴ to the mean squared error.
  constexpr double kShareOfSpread = 1e-3;
  constexpr double kShareOfNoise = 1e-2;
  const Matrix narrow =
      RowOperator(*basis_, Precision::float32, executor_).scores(rows_, coefficients);
  const double root_count = std::sqrt(static_cast<double>(scores.size()));
  const Matrix centred = scores.colwise() - scores.rowwise().mean();
  double allowed = kShareOfSpread * centred.stableNorm() / root_count;
  if (rows_.loss.link() == Link::identity && !rows_.loss.classifies()) {
    allowed = std::min(allowed, kShareOfNoise * residual_scale(scores));
  }
  const double error = (narrow - scores).stableNorm() / root_count;
  return error > 0 ? error / allowed : 0;
}

double Probe::move(const Matrix& scores_before, const Matrix& scores_after) const {
  const auto predictions = [&](Matrix scores) {
    apply_inverse_link(rows_.loss.link(), scores.data(), scores.cols(), scores.rows());
    // A hinge does not care how far beyond its margin a score lies.
    if (rows_.loss.traits().has_margin()) scores = scores.cwiseMax(-1).cwiseMin(1) / 2;
    return scores;
  };
  const Matrix after = predictions(scores_after);
  const double largest = (after - predictions(scores_before)).lpNorm<Eigen::Infinity>();
  return largest <= 1e-14 * after.lpNorm<Eigen::Infinity>() ? 0 : largest / range_;
}

double Probe::residual_scale(const Matrix& scores) const {
  std::vector<WeightedValue> residuals(scores.size());
  for (Index i = 0; i < scores.size(); ++i) {
    residuals[i] = {outcomes_.targets[i] - scores(i), outcomes_.weights[i / scores.rows()]};
  }
  return robust_scale(std::move(residuals));
}

Precision Probe::serving_precision(const Matrix& coefficients, const Matrix& scores) const {
  constexpr Index kFewLandmarks = 400;
  constexpr Index kFewCoordinates = 16000;
  const bool small =
      basis_->size() <= kFewLandmarks && basis_->landmarks().size() <= kFewCoordinates;
  const bool narrow = !small && float32_error(coefficients, scores) <= 1;
  return narrow ? Precision::float32 : Precision::float64;
}

}  // namespace condex
