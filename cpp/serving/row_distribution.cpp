#include "serving/row_distribution.hpp"

#include <algorithm>
#include <cmath>

#include "serving/predict.hpp"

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

void for_each_row(const Distribution& distribution, const Rows& rows, const double* means,
                  const Executor& executor, FunctionRef<void(Index, const RowDistribution&)> use) {
  constexpr Index kBlock = 64;
  constexpr double kNanosecondsPerRow = 1e4;
  const Model& scale = distribution.scale();
  const Model& cdf = distribution.cdf();
  const Index width = distribution.width();
  const Index knots = cdf.outputs();
  compile(scale);
  compile(cdf);
  executor.sized_for(kNanosecondsPerRow * static_cast<double>(rows.size()))
      .for_blocks(rows.all(), kBlock, [&](Range block, int) {
        std::vector<double> inputs(block.size() * width);
        rows.read_inputs(block, inputs.data(), width);
        for (Index i = 0; i < block.size(); ++i) {
          inputs[(i + 1) * width - 1] = means[block.begin + i];
        }
        const Table table{block.size(), width,
                          DenseMatrix{{inputs.data(), Precision::float64}, width, 1}};
        const Rows second(table, scale.schema());
        std::vector<double> scales(block.size());
        std::vector<double> levels(block.size() * knots);
        predict(scale, second, nullptr, Output::prediction, scales.data(), Executor());
        predict(cdf, second, nullptr, Output::prediction, levels.data(), Executor());
        for (Index i = 0; i < block.size(); ++i) {
          const Index row = block.begin + i;
          use(row, {distribution.shape(), means[row], scales[i],
                    std::span(levels).subspan(i * knots, knots)});
        }
      });
}

}  // namespace condex
