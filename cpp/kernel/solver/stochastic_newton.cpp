#include "kernel/solver/stochastic_newton.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.hpp"

namespace condex {
namespace {

// Each batch's share of the rows seen so far, its own included, and so the length of its step.
constexpr double kBatchShare = 0.27;

// The numbers of the rows in each batch, in increasing order. No row is in two.
std::vector<std::vector<Index>> growing_batches(Index rows, Index sketch_rows, Random random) {
  // Beyond half a pass, or this many sketches, exact passes gain more for their cost.
  constexpr Index kMaxSketches = 16;
  const Index budget = std::min(rows / 2, kMaxSketches * sketch_rows);
  if (budget < 2 * sketch_rows) return {};
  std::vector<Index> ends;
  for (Index seen = sketch_rows;;) {
    seen = static_cast<Index>(std::ceil(static_cast<double>(seen) / (1 - kBatchShare)));
    if (seen - sketch_rows > budget) break;
    ends.push_back(seen - sketch_rows);
  }
  std::vector<std::vector<Index>> batches(ends.size());
  for (const Index number : random.sample(rows, ends.back())) {
    const auto end = std::ranges::upper_bound(ends, random.below(ends.back()));
    batches[end - ends.begin()].push_back(number);
  }
  return batches;
}

}  // namespace

Matrix stochastic_newton(const NewtonProblem& problem, const Cholesky& hessian, Matrix coefficients,
                         Index sketch_rows) {
  const Dataset& data = problem.data;
  const RowOperator rows(problem.basis, problem.precision, problem.executor);
  const double mean_weight = problem.total_weight / static_cast<double>(data.total());
  Matrix previous = coefficients;
  double previous_decrement = INFINITY;
  for (const std::vector<Index>& batch :
       growing_batches(data.total(), sketch_rows, Random(problem.options.seed + 1))) {
    const Matrix sum = rows.loss(data.select(data.rows.own(batch)), coefficients).gradient;
    const Matrix gradient =
        problem.masked(sum / (mean_weight * static_cast<double>(batch.size()))) +
        problem.penalty * problem.norm_times(coefficients);
    const Matrix step = hessian.solve(gradient, problem.executor);
    // Newton's decrement falls as the batches grow. If it rises, the sketch has so underrated some
    // curvature that the steps overshoot, and would go on to diverge.
    const double decrement = inner(gradient, step);
    if (!(decrement < previous_decrement)) return previous;
    previous_decrement = decrement;
    previous = coefficients;
    coefficients -= kBatchShare * step;
  }
  return coefficients;
}

}  // namespace condex
