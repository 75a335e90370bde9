#include "model/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace condex {

RowDistribution::RowDistribution(const ResidualShape& shape, double mean, double scale,
                                 std::span<double> levels)
    : shape_(&shape), mean_(mean), scale_(scale), levels_(levels) {
  // Sorting is the monotone rearrangement, which can only bring the curve nearer to any true CDF. A
  // trace of the uniform then makes it strictly increasing, with some mass in each tail.
  constexpr double kTrace = 0.02;
  for (double& level : levels) level = level > 0 ? std::min(level, 1.0) : 0;
  std::ranges::sort(levels);
  const double step = 1 / static_cast<double>(levels.size() + 1);
  for (std::size_t k = 0; k < levels.size(); ++k) {
    levels[k] = (1 - kTrace) * levels[k] + kTrace * step * static_cast<double>(k + 1);
  }
}

double RowDistribution::unbounded_cdf(double y) const {
  const std::vector<double>& knots = shape_->knots;
  const double z = (y - mean_) / scale_;
  if (!(z > knots.front())) {
    return levels_.front() * std::exp((z - knots.front()) / shape_->lower_tail);
  }
  if (z >= knots.back()) {
    return 1 - (1 - levels_.back()) * std::exp((knots.back() - z) / shape_->upper_tail);
  }
  const Index k = std::ranges::upper_bound(knots, z) - knots.begin();
  return std::lerp(levels_[k - 1], levels_[k], (z - knots[k - 1]) / (knots[k] - knots[k - 1]));
}

double RowDistribution::cdf(double y) const {
  if (y < shape_->lowest) return 0;
  return y >= shape_->highest ? 1 : unbounded_cdf(y);
}

double RowDistribution::quantile(double level) const {
  const std::vector<double>& knots = shape_->knots;
  double z = 0;
  if (!(level > levels_.front())) {
    z = knots.front() + shape_->lower_tail * std::log(level / levels_.front());
  } else if (level >= levels_.back()) {
    z = knots.back() - shape_->upper_tail * std::log((1 - level) / (1 - levels_.back()));
  } else {
    const Index k = std::ranges::upper_bound(levels_, level) - levels_.begin();
    z = std::lerp(knots[k - 1], knots[k], (level - levels_[k - 1]) / (levels_[k] - levels_[k - 1]));
  }
  return std::clamp(mean_ + scale_ * z, shape_->lowest, shape_->highest);
}

double RowDistribution::outlyingness(double y) const {
  // At an end of the support, y is the quantile of a whole range of levels.
  const double level = unbounded_cdf(y);
  if ((y <= shape_->lowest && level > 0.5) || (y >= shape_->highest && level < 0.5)) return 0;
  return std::abs(2 * level - 1);
}

Distribution::Distribution(Model scale, Model cdf, ResidualShape shape,
                           std::vector<double> calibration)
    : scale_(std::move(scale)),
      cdf_(std::move(cdf)),
      shape_(std::move(shape)),
      calibration_(std::move(calibration)) {
  std::ranges::sort(calibration_);
  const auto regresses = [](const Model& model) {
    return model.head().task == Task::regression && !model.head().needs_offset;
  };
  const bool sound =
      regresses(scale_) && regresses(cdf_) && scale_.schema() == cdf_.schema() &&
      scale_.outputs() == 1 && scale_.head().link == Link::log &&
      cdf_.outputs() == std::ssize(shape_.knots) &&
      std::ranges::adjacent_find(shape_.knots, std::greater_equal<>{}) == shape_.knots.end() &&
      shape_.lower_tail > 0 && shape_.upper_tail > 0 && shape_.lowest <= shape_.highest &&
      !calibration_.empty() && calibration_.front() >= 0 && calibration_.back() <= 1;
  if (!sound) fail("the parts of a distribution disagree");
}

double Distribution::nominal_coverage(double coverage) const {
  constexpr double kMost = 1 - 1e-12;
  const auto count = static_cast<double>(calibration_.size());
  const double rank = std::ceil(coverage * (count + 1));
  if (rank <= count) {
    return std::min(kMost, calibration_[static_cast<Index>(std::max(rank, 1.0)) - 1]);
  }
  // Beyond what the held-out rows can tell, the tails' own shape takes over.
  return std::min(kMost, 1 - (1 - calibration_.back()) * (1 - coverage) * (count + 1));
}

void Distribution::for_each_row(const Rows& rows, const double* means, const Executor& executor,
                                FunctionRef<void(Index, const RowDistribution&)> use) const {
  constexpr Index kBlock = 64;
  constexpr double kNanosecondsPerRow = 1e4;
  const Index knots = cdf_.outputs();
  executor.sized_for(kNanosecondsPerRow * static_cast<double>(rows.size()))
      .for_blocks(rows.all(), kBlock, [&](Range block, int) {
        std::vector<double> inputs(block.size() * width());
        for (Index i = 0; i < block.size(); ++i) {
          rows.read({block.begin + i, block.begin + i + 1}, &inputs[i * width()]);
          inputs[(i + 1) * width() - 1] = means[block.begin + i];
        }
        const Table table{block.size(), width(),
                          DenseMatrix{{inputs.data(), Precision::float64}, width(), 1}};
        const Rows second(table, scale_.schema());
        std::vector<double> scales(block.size());
        std::vector<double> levels(block.size() * knots);
        scale_.predict(second, nullptr, Output::prediction, scales.data(), Executor());
        cdf_.predict(second, nullptr, Output::prediction, levels.data(), Executor());
        for (Index i = 0; i < block.size(); ++i) {
          const Index row = block.begin + i;
          use(row, {shape_, means[row], scales[i], std::span(levels).subspan(i * knots, knots)});
        }
      });
}

}  // namespace condex
