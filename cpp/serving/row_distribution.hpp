// Evaluates a Distribution at rows.
#pragma once

#include <span>

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "model/distribution.hpp"

namespace condex {

// One row's distribution.
class RowDistribution {
 public:
  // `levels` holds an estimate of the CDF at each knot. It is repaired in place, and must outlive
  // this object.
  RowDistribution(const ResidualShape& shape, double mean, double scale, std::span<double> levels);

  double cdf(double y) const;
  double quantile(double level) const;
  // How far y is from the median, as the least coverage of a central interval that holds it.
  double outlyingness(double y) const;

 private:
  double unbounded_cdf(double y) const;

  const ResidualShape* shape_;
  double mean_;
  double scale_;
  std::span<const double> levels_;
};

// Calls `use` with each row's index and distribution, on any thread. `means` has one for each row.
void for_each_row(const Distribution& distribution, const Rows& rows, const double* means,
                  const Executor& executor, FunctionRef<void(Index, const RowDistribution&)> use);

}  // namespace condex
