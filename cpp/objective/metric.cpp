#include "objective/metric.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"

namespace condex {

Eigen::ArrayXd improvement(const BlockLosses& before, const BlockLosses& after) {
  const auto blocks = static_cast<double>(before.rows());
  Eigen::ArrayXd result(before.cols());
  for (Index c = 0; c < before.cols(); ++c) {
    Eigen::ArrayXd falls = before.col(c) - after.col(c);
    // The result has no units, and in these the squares cannot overflow.
    if (const double largest = falls.abs().maxCoeff(); largest > 0) falls /= largest;
    const double fall = falls.sum();
    const double spread = (falls - fall / blocks).matrix().norm();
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
  Eigen::ArrayXXd losses(columns, rows);
  executor.all_or_one(2.0 * static_cast<double>(scores.size()))
      .for_blocks({0, rows}, 2048, [&](Range some, int) {
        (loss_.*measure)(&rows_.targets[some.begin * columns], &scores[some.begin * outputs],
                         some.size(), &losses(0, some.begin));
      });
  BlockLosses sums = BlockLosses::Zero(rows_.blocks, columns);
  for (Index c = 0; c < columns; ++c) {
    for (Index i = 0; i < rows; ++i)
      sums(rows_.block_of_row[i], c) += rows_.weights[i] * losses(c, i);
  }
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
