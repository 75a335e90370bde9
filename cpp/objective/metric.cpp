#include "objective/metric.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"

namespace condex {

Eigen::ArrayXd improvement(const BlockLosses& before, const BlockLosses& after) {
  const auto blocks = static_cast<double>(before.rows());
  Eigen::ArrayXd result(before.cols());
  for (Index c = 0; c < before.cols(); ++c) {
    const Eigen::ArrayXd falls = before.col(c) - after.col(c);
    const double fall = falls.sum();
    const double spread = (falls - fall / blocks).matrix().stableNorm();
    result[c] = fall == 0 ? 0 : fall / (spread * std::sqrt(blocks / std::max(blocks - 1, 1.0)));
  }
  return result;
}

BlockLosses Metric::operator()(std::span<const double> scores, const Executor& executor) const {
  const Index rows = std::ssize(rows_.weights);
  const Index outputs = loss_.outputs();
  if (std::ssize(scores) != rows * outputs) fail("the scores are not those of the held-out rows");
  if (scorer_) return BlockLosses::Constant(1, 1, -scorer_(scores));
  const Index columns = loss_.targets_per_row();
  const auto measure = columns == 1 ? &Objective::values : &Objective::output_values;
  BlockLosses sums = BlockLosses::Zero(std::ssize(rows_.blocks), columns);
  const Executor sized = executor.all_or_one(2.0 * static_cast<double>(scores.size()));
  sized.for_each_pinned(sums.rows(), [&](Index b, int) {
    const Range block = rows_.blocks[b];
    Eigen::MatrixXd losses(columns, block.size());
    (loss_.*measure)(rows_.targets.data() + block.begin * columns,
                     scores.data() + block.begin * outputs, block.size(), losses.data());
    const auto weights = Eigen::VectorXd::Map(rows_.weights.data() + block.begin, block.size());
    for (Index c = 0; c < columns; ++c) sums(b, c) = losses.row(c).dot(weights);
  });
  rows_.team->sum(std::span(sums.data(), sums.size()));
  return sums;
}

void EarlyStopping::observe(const BlockLosses& losses) {
  const Eigen::ArrayXd falls = improvement(marks_, losses);
  for (Index c = 0; c < falls.size(); ++c) {
    ++stalls_[c];
    if (!(falls[c] > kWorthwhile)) continue;
    marks_.col(c) = losses.col(c);
    stalls_[c] = 0;
  }
}

}  // namespace condex
