#include "explain/holes.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "linalg/matrix.hpp"
#include "serving/predict.hpp"

namespace condex {
namespace {

// Limits on the rows and values that are read, and on the columns that are probed.
constexpr Index kMaxRows = 8192;
constexpr Index kMaxValues = Index{1} << 22;
constexpr Index kMaxColumns = 32;
constexpr Index kScreeningRows = 512;
// A column's effect is probed at the edges of this many cells, on this many rows.
constexpr Index kCells = 10;
constexpr Index kProbedRows = 16;
// A gap is at least this share of the range, and as wide as its neighbours on one side together.
constexpr double kMinGap = 0.03;
constexpr Index kNeighbours = 12;
constexpr Index kMaxGaps = 6;
// A column whose effect is under this share of the largest is not worth reading.
constexpr double kMinEffect = 0.03;

double score(const Model& model, const double* coded) {
  Scratch scratch;
  double sum = 0;
  for (const auto& engine : compile(model)) engine->add_row(coded, &sum, scratch);
  return sum;
}

// The columns that can have holes. Of too many, those that correlate most with the scores.
std::vector<Index> probed_columns(const Model& model, const Matrix& rows,
                                  std::optional<Index> time) {
  const Schema& schema = model.schema();
  std::vector<Index> columns;
  for (Index j = 0; j < schema.coded_width(); ++j) {
    const bool follows_time = time && std::ranges::binary_search(schema.sources(j), *time);
    if (!schema[j].has_labels() && schema.period(j) == 0 && !follows_time) columns.push_back(j);
  }
  if (std::ssize(columns) <= kMaxColumns) return columns;
  const Index count = std::min(rows.cols(), kScreeningRows);
  const Matrix some = rows(Eigen::all, Eigen::seqN(0, count, rows.cols() / count));
  Vector scores(count);
  for (Index i = 0; i < count; ++i) scores[i] = score(model, some.col(i).data());
  scores.array() -= scores.mean();
  Vector strengths = Vector::Zero(schema.coded_width());
  for (const Index j : columns) {
    const Eigen::ArrayXd raw = some.row(j).transpose();
    const double mean = raw.isFinite().select(raw, 0).sum() / raw.isFinite().cast<double>().sum();
    const Vector values = raw.isFinite().select(raw - mean, 0);
    const double strength = std::abs(values.dot(scores)) / values.norm();
    strengths[j] = std::isfinite(strength) ? strength : 0;
  }
  std::ranges::stable_sort(columns, std::greater<>{}, [&](Index j) { return strengths[j]; });
  columns.resize(kMaxColumns);
  return columns;
}

std::vector<double> distinct_values(const Matrix& rows, Index column) {
  std::vector<double> values;
  for (const double value : rows.row(column)) {
    if (std::isfinite(value)) values.push_back(value);
  }
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

// The positions of the values after which there is a gap that chance does not explain.
std::vector<Index> widest_gaps(const std::vector<double>& values) {
  const Index last = std::ssize(values) - 1;
  const auto width = [&](Index i) { return values[i + 1] - values[i]; };
  std::vector<Index> gaps;
  for (Index i = 0; i < last; ++i) {
    const double before = i < kNeighbours ? kInfinity : values[i] - values[i - kNeighbours];
    const double after =
        i + 1 + kNeighbours > last ? kInfinity : values[i + 1 + kNeighbours] - values[i + 1];
    // A few distinct values are the levels of a design, between which nothing is known.
    const bool stands_out = last <= 2 * kNeighbours || width(i) > std::min(before, after);
    if (stands_out && width(i) > kMinGap * (values[last] - values[0])) gaps.push_back(i);
  }
  std::ranges::stable_sort(gaps, std::greater<>{}, width);
  gaps.resize(std::min(std::ssize(gaps), kMaxGaps));
  return gaps;
}

// How a model's score moves along one column, on average over some rows.
class Effect {
 public:
  Effect(const Model& model, const Matrix& rows, Index column, std::vector<double> knots)
      : knots_(std::move(knots)) {
    const Index count = std::min(rows.cols(), kProbedRows);
    const Index cells = std::ssize(knots_) - 1;
    Matrix scores(cells + 1, count);
    for (Index i = 0; i < count; ++i) {
      Vector row = rows.col(i * rows.cols() / count);
      for (Index k = 0; k <= cells; ++k) {
        row[column] = knots_[k];
        scores(k, i) = score(model, row.data());
      }
    }
    size_ = (scores.colwise().maxCoeff() - scores.colwise().minCoeff()).mean();
    const Vector all = Vector::Map(knots_.data(), cells + 1);
    const Eigen::ArrayXd widths = all.tail(cells) - all.head(cells);
    const Matrix rises = scores.bottomRows(cells) - scores.topRows(cells);
    slopes_ = rises.array().abs().rowwise().mean() / widths;
    // Eigen's stableNorm would copy a vector to a buffer that is less aligned than it claims.
    usual_slope_ = (slopes_ * (widths / widths.sum()).sqrt()).matrix().hypotNorm();
  }

  // The mean of the score's range.
  double size() const { return size_; }

  // The slope to expect between two adjacent knots, or beyond an end: that of the whole column, and
  // that of the cells on either side.
  double slope(double from, double to) const {
    const Index first = std::ranges::lower_bound(knots_, from) - knots_.begin();
    const Index last = std::ranges::lower_bound(knots_, to) - knots_.begin();
    const double before = first > 0 ? slopes_[first - 1] : 0;
    const double after = last < slopes_.size() ? slopes_[last] : 0;
    return std::hypot(usual_slope_, std::max(before, after));
  }

 private:
  std::vector<double> knots_;
  Eigen::ArrayXd slopes_;  // The mean size in each cell.
  double usual_slope_ = 0;
  double size_ = 0;
};

std::vector<Hole> holes_of(const Model& model, const Matrix& rows, Index column) {
  const std::vector<double> values = distinct_values(rows, column);
  if (values.size() < 2) return {};
  std::vector<std::pair<double, double>> spans{{-kInfinity, values.front()},
                                               {values.back(), kInfinity}};
  std::vector<double> knots;
  for (Index k = 0; k <= kCells; ++k) knots.push_back(values[k * (values.size() - 1) / kCells]);
  for (const Index i : widest_gaps(values)) {
    spans.emplace_back(values[i], values[i + 1]);
    // A knot close to the gap would measure the slope over too few rows.
    std::erase_if(knots, [&](double knot) {
      const double margin = kMinGap * (values[i + 1] - values[i]);
      return values[i] - margin < knot && knot < values[i + 1] + margin;
    });
  }
  for (const auto& [from, to] : spans) {
    for (const double end : {from, to}) {
      if (std::isfinite(end)) knots.push_back(end);
    }
  }
  std::ranges::sort(knots);
  knots.erase(std::ranges::unique(knots).begin(), knots.end());
  const Effect effect(model, rows, column, std::move(knots));
  std::vector<Hole> holes;
  for (const auto& [from, to] : spans) {
    const double slope = effect.slope(from, to);
    if (slope > 0 && effect.size() > 0) holes.push_back({column, from, to, slope, effect.size()});
  }
  return holes;
}

}  // namespace

std::vector<Hole> find_holes(const Model& model, const Rows& rows, std::optional<Index> time,
                             const Executor& executor) {
  const Index width = model.schema().coded_width();
  const Rows sample = rows.sample(std::clamp<Index>(kMaxValues / width, 2, kMaxRows));
  Matrix coded(width, sample.size());
  sample.read(sample.all(), coded.data());
  const std::vector<Index> columns = probed_columns(model, coded, time);
  std::vector<std::vector<Hole>> found(columns.size());
  executor.for_each(std::ssize(columns),
                    [&](Index k, int) { found[k] = holes_of(model, coded, columns[k]); });
  std::vector<Hole> holes;
  for (const auto& some : found) holes.insert(holes.end(), some.begin(), some.end());
  if (holes.empty()) return holes;
  const double largest = std::ranges::max(holes, {}, &Hole::max_error).max_error;
  std::erase_if(holes, [&](const Hole& hole) { return hole.max_error < kMinEffect * largest; });
  return holes;
}

}  // namespace condex
