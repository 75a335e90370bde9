#include "kernel/basis/features.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "base/scratch.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;

constexpr Index kMaxOneHotLevels = 32;
// The spread of a feature that tells nothing.
constexpr double kIgnored = kInfinity;

// Weighted moments of the finite values. Blocks merge by Chan's formula, which stays
// accurate far from the origin.
struct Moments {
  double weight = 0;
  double mean = 0;
  double squares = 0;  // About the mean.
  double lowest = kInfinity;
  double highest = -kInfinity;
  bool has_missing = false;
  bool has_infinity = false;

  static Moments of(const Eigen::ArrayXd& values, const Eigen::ArrayXd& weights) {
    const double sum = (weights * values).sum();
    if (!std::isfinite(sum) && !values.allFinite()) {
      std::vector<Index> present;
      for (Index i = 0; i < values.size(); ++i) {
        if (std::isfinite(values[i])) present.push_back(i);
      }
      Moments moments = present.empty() ? Moments{} : of(values(present), weights(present));
      moments.has_missing = values.hasNaN();
      moments.has_infinity = values.isInf().any();
      return moments;
    }
    const double total = weights.sum();
    if (total == 0) return {};
    const double centre = sum / total;
    return {total, centre, (weights * (values - centre).square()).sum(), values.minCoeff(),
            values.maxCoeff()};
  }

  void merge(const Moments& other) {
    has_missing = has_missing || other.has_missing;
    has_infinity = has_infinity || other.has_infinity;
    if (other.weight == 0) return;
    const double shift = other.mean - mean;
    const double share = other.weight / (weight + other.weight);
    squares += other.squares + weight * share * shift * shift;
    mean += shift * share;
    weight += other.weight;
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }

  // A column that varies by no more than rounding is ignored.
  double spread() const {
    const double rounding = 1e-14 * std::max(std::abs(lowest), std::abs(highest));
    const bool varies = highest - lowest > rounding && squares > 0;
    return varies ? std::sqrt(squares / weight) : kIgnored;
  }
};

std::vector<Moments> column_moments(const Dataset& data, const Executor& executor) {
  constexpr Index kMaxValues = 1 << 18;
  const Index width = data.rows.width();
  const Index block_size = std::clamp<Index>(kMaxValues / width, 16, 512);
  const Executor sized = executor.sized_for(3.0 * static_cast<double>(data.size() * width));
  std::vector<Moments> total(width);
  sized.reduce_blocks<std::vector<Moments>>(
      data.rows.all(), block_size,
      [&](Range block, std::vector<Moments>& partial) {
        const Eigen::ArrayXd weights =
            Eigen::ArrayXd::Map(data.weights_of(block).data(), block.size());
        Eigen::ArrayXd values(block.size());
        partial.resize(width);
        // Reading a sparse table by columns would search for each value.
        Scratch scratch;
        auto* expanded = scratch.take<double>(data.rows.is_sparse() ? block.size() * width : 0);
        if (data.rows.is_sparse()) data.rows.read(block, expanded);
        for (Index j = 0; j < width; ++j) {
          if (data.rows.is_sparse()) {
            for (Index i = 0; i < block.size(); ++i) values[i] = expanded[i * width + j];
          } else {
            data.rows.read_column(j, block, values.data());
          }
          partial[j] = Moments::of(values, weights);
        }
      },
      [&](const std::vector<Moments>& partial) {
        for (Index j = 0; j < width; ++j) total[j].merge(partial[j]);
      });
  const std::vector<Moments> members =
      data.team().concatenate(std::exchange(total, std::vector<Moments>(width)));
  for (Index i = 0; i < std::ssize(members); ++i) total[i % width].merge(members[i]);
  return total;
}

void check_range(const Moments& moments, const Schema& schema, Index column, bool clamped) {
  if (moments.has_infinity && !clamped) refuse_infinity(schema, column);
  if (moments.weight == 0) return;
  const double largest = std::max(std::abs(moments.lowest), std::abs(moments.highest));
  if (largest > 1e140) fail(schema.describe(column), " has values beyond 1e140; rescale it");
}

// One spread for all of a column's statistics, so that a noisy output is not blown up.
double statistics_spread(std::span<const double> table, Index outputs) {
  double squares = 0;
  for (const double value : table) squares += value * value;
  const double spread = std::sqrt(squares * outputs / static_cast<double>(table.size()));
  return spread > 0 ? spread : kIgnored;
}

// Between folds, a level's statistic falls just as the fold's own targets rise, and a kernel that
// resolved that would learn it. So the difference between two other folds, drawn by `bits`, is
// added as noise of a like size that says nothing of the row.
void write_out_of_fold(const TargetStatistics& statistics, Index slot, Index fold,
                       std::uint64_t bits, std::span<double> out) {
  constexpr double kBlur = 1.5;
  constexpr Index kFolds = TargetStatistics::kFolds;
  const auto values = [&](Index table) {
    return Vector::Map(&statistics.table(table)[slot * out.size()], std::ssize(out));
  };
  const auto other = [&](std::uint64_t draw) {
    return values((fold + 1 + static_cast<Index>(draw % (kFolds - 1))) % kFolds);
  };
  Vector::Map(out.data(), std::ssize(out)) =
      values(fold) + kBlur * (other(bits) - other(bits >> 32));
}

}  // namespace

Dataset unlabelled(const Rows& rows, Index outputs) {
  return {rows, Objective::regression("squared_error", outputs), {}, {}, {}};
}

Matrix column_ranges(const Dataset& data, const Executor& executor) {
  Matrix ranges(3, data.rows.width());
  for (Index j = 0; const Moments& moments : column_moments(data, executor)) {
    if (moments.has_infinity) refuse_infinity(data.rows.schema(), j);
    ranges.col(j++) << moments.lowest, moments.highest, moments.has_missing ? 1 : 0;
  }
  return ranges;
}

struct FeatureSpace::Fitted {
  std::vector<ColumnEncoding> encodings;
  std::vector<std::pair<Index, TargetStatistics>> statistics;
  const StatisticFolds* folds;
  std::vector<double> centre;
  std::vector<double> spread;
  std::vector<Bounds> ranges;

  void add_features(Index count, double mean, double deviation) {
    centre.insert(centre.end(), count, mean);
    spread.insert(spread.end(), count, deviation);
  }
};

FeatureSpace::Fitted FeatureSpace::fit(const Dataset& data, const WorkingResponse* response,
                                       bool clamped, const Executor& executor) {
  const Schema& schema = data.rows.schema();
  const std::vector<Moments> moments = column_moments(data, executor);
  Fitted fitted{};
  fitted.folds = data.folds;
  for (Index j = 0; j < schema.coded_width(); ++j) {
    const Index levels = schema[j].levels.size();
    ColumnEncoding encoding{.column = j, .flags_missing = moments[j].has_missing};
    fitted.ranges.push_back({moments[j].lowest, moments[j].highest});
    if (!schema[j].is_category() && schema.period(j) > 0) {
      encoding.method = Method::circle;
      encoding.values = {schema.period(j)};
      fitted.add_features(2, 0, std::isinf(moments[j].spread()) ? kIgnored : 1);
    } else if (!schema[j].is_category()) {
      check_range(moments[j], schema, j, clamped);
      encoding.values = {moments[j].mean};
      fitted.add_features(1, moments[j].mean, moments[j].spread());
    } else if (levels <= kMaxOneHotLevels || response == nullptr) {
      encoding.method = Method::one_hot;
      const bool names_groups =
          response != nullptr && data.folds->by_group && !crosses_folds(data, j);
      fitted.add_features(levels, 0, names_groups ? kIgnored : 1);
    } else {
      fitted.statistics.emplace_back(j, TargetStatistics(data, j, *response, executor));
      const TargetStatistics& statistics = fitted.statistics.back().second;
      const auto table = statistics.table(TargetStatistics::kAllFolds);
      encoding = {.column = j, .method = Method::table, .values = {table.begin(), table.end()}};
      fitted.add_features(
          data.loss.outputs(), 0,
          crosses_folds(data, j) ? statistics_spread(table, data.loss.outputs()) : kIgnored);
    }
    const bool always_missing = moments[j].weight == 0;
    if (encoding.flags_missing) fitted.add_features(1, 0, always_missing ? kIgnored : 1);
    fitted.encodings.push_back(std::move(encoding));
  }
  return fitted;
}

FeatureSpace::FeatureSpace(const Dataset& data, const WorkingResponse& response, Tails tails,
                           const Executor& executor)
    : FeatureSpace(data.rows, fit(data, &response, tails.clamped, executor)) {
  if (!tails.compressed && !tails.clamped) return;
  constexpr Index kSample = 2048;
  const Rows sample = data.rows.sample(kSample);
  if (tails.compressed) compress_heavy_tails(sample);
  if (tails.clamped) clamp_to_range(sample);
}

FeatureSpace::FeatureSpace(const Rows& rows, const Executor& executor)
    : FeatureSpace(rows, fit(unlabelled(rows), nullptr, /*clamped=*/false, executor)) {}

FeatureSpace::FeatureSpace(const Rows& rows, Fitted fitted)
    : training_(rows),
      encoder_(rows.schema(), std::move(fitted.encodings)),
      statistics_(std::move(fitted.statistics)),
      folds_(fitted.folds),
      centre_(std::move(fitted.centre)),
      spread_(std::move(fitted.spread)),
      ranges_(std::move(fitted.ranges)) {}

Mahalanobis FeatureSpace::metric(bool standardize) const {
  double widest = 0;
  for (const double spread : spread_)
    widest = std::isinf(spread) ? widest : std::max(widest, spread);
  Mahalanobis metric{centre_, std::vector<double>(size(), widest > 0 ? 1 / widest : 1), {}};
  for (Index f = 0; standardize && f < size(); ++f) metric.scales[f] = 1 / spread_[f];
  return metric;
}

template <class T>
void FeatureSpace::embed(const Rows& rows, Range block, const Mahalanobis& metric,
                         T* points) const {
  const bool out_of_fold = &rows.origin() == &training_.origin() && !statistics_.empty();
  constexpr Index kTile = 32;
  Scratch scratch;
  auto* buffer = scratch.take<double>(std::min(kTile, block.size()) * rows.width());
  auto* features = scratch.take<double>(std::min(kTile, block.size()) * size());
  for (const Range tile : block.split(kTile)) {
    const double* coded = rows.view(tile, buffer);
    // Statistics stand for categories, and with those `encode` always fills `features`.
    const double* encoded = encoder_.encode(coded, tile.size(), features);
    for (Index i = 0; out_of_fold && i < tile.size(); ++i) {
      const Index row = rows.identity(tile.begin + i);
      for (const auto& [column, statistics] : statistics_) {
        const Range target = encoder_.features_of(column);
        const Index levels = rows.schema()[column].levels.size();
        const Index slot = level_slot(coded[i * rows.width() + column], levels);
        write_out_of_fold(
            statistics, slot, (*folds_)(row), random_bits(column, row),
            {features + i * size() + target.begin, features + i * size() + target.end});
      }
    }
    metric.apply(encoded, tile.size(), points + (tile.begin - block.begin) * metric.dims());
  }
}

template void FeatureSpace::embed(const Rows&, Range, const Mahalanobis&, float*) const;
template void FeatureSpace::embed(const Rows&, Range, const Mahalanobis&, double*) const;

Matrix FeatureSpace::points(const Rows& rows, const Mahalanobis& metric,
                            const Executor& executor) const {
  Matrix result(metric.dims(), rows.size());
  executor.sized_for(4.0 * static_cast<double>(rows.size() * size()))
      .for_blocks(rows.all(), 128, [&](Range block, int) {
        embed(rows, block, metric, result.col(block.begin).data());
      });
  return result;
}

}  // namespace condex
