#include "kernel/landmarks/samplers.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <utility>

#include "base/resources.hpp"
#include "kernel/landmarks/kmeans.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/eigenpairs.hpp"

namespace condex {
namespace {

using Indices = KernelMatrix::Indices;

Indices gather(const Indices& values, const Indices& positions) {
  Indices gathered;
  gathered.reserve(positions.size());
  for (const Index position : positions) gathered.push_back(values[position]);
  return gathered;
}

// Squared distances from kernel values and the two sides' diagonals. Those within rounding are
// zero.
Matrix squared_distances(Matrix values, const Vector& of_rows, const Vector& of_columns) {
  for (Index j = 0; j < values.cols(); ++j) {
    for (Index i = 0; i < values.rows(); ++i) {
      const double norms = of_rows[i] + of_columns[j];
      const double distance = norms - 2 * values(i, j);
      values(i, j) = distance > kRankTolerance * std::abs(norms) ? distance : 0;
    }
  }
  return values;
}

// The ridge at which the pilot has at most half as many effective parameters as rows: the mass of
// its eigenvalues beyond the first k, divided by k.
double pilot_ridge(const Matrix& pilot, const Executor& executor) {
  const Index leading = ceil_div(pilot.rows(), 4);
  const double tail = pilot.trace() - dense_eigenpairs(pilot, leading, executor).values.sum();
  return std::max(tail / static_cast<double>(leading), 1e-10 * pilot.trace());
}

// Pivots among candidates whose residual kernel is `residual`, with the Cholesky factor of those
// that were accepted.
struct Accepted {
  Indices positions;
  Matrix lower;
};

// Accepts each candidate whose residual, given those before it, is still above its threshold.
Accepted accept_pivots(Matrix residual, const Vector& thresholds, Index max_count) {
  Indices positions;
  for (Index c = 0; c < residual.cols() && std::ssize(positions) < max_count; ++c) {
    if (!(residual(c, c) > thresholds[c])) continue;
    positions.push_back(c);
    residual.col(c) /= std::sqrt(residual(c, c));
    for (Index k = c + 1; k < residual.cols(); ++k)
      residual.col(k) -= residual(k, c) * residual.col(c);
  }
  Matrix lower = residual(positions, positions);
  return {std::move(positions), std::move(lower)};
}

}  // namespace

Indices kernel_kmeans_plus_plus(const KernelMatrix& kernel, const Indices& pool, Index count,
                                Random& random, const Executor& executor) {
  const Vector diagonal = kernel.diagonal(pool, executor);
  const auto to_nearest = [&](const Indices& some) {
    std::vector<double> nearest(pool.size());
    kernel.for_blocks(pool, [&](Range range, const Indices& rows) {
      const Matrix distances =
          squared_distances(kernel.block(gather(pool, some), rows, executor), diagonal(some),
                            diagonal.segment(range.begin, range.size()));
      for (Index i = 0; i < range.size(); ++i)
        nearest[range.begin + i] = distances.col(i).minCoeff();
    });
    for (const Index position : some) nearest[position] = 0;
    return nearest;
  };
  const auto among = [&](const Indices& some) {
    const Indices rows = gather(pool, some);
    const Matrix values = kernel.block(rows, rows, executor);
    return squared_distances(values, values.diagonal(), values.diagonal());
  };
  return gather(pool, kmeans_plus_plus(std::ssize(pool), count, random, to_nearest, among));
}

Indices ridge_leverage(const KernelMatrix& kernel, Index count, Random& random,
                       const Executor& executor) {
  const Indices pilot = random.sample(kernel.size(), std::clamp<Index>(count, 64, 384));
  const Matrix values = kernel.block(pilot, pilot, executor);
  const double ridge = pilot_ridge(values, executor);
  const Cholesky cholesky = factor_penalized(values, ridge, executor);

  // The rows whose exponential clocks ring first are a weighted sample without replacement.
  std::priority_queue<std::pair<double, Index>> earliest;
  kernel.for_blocks({}, [&](Range, const Indices& rows) {
    Matrix explained = kernel.block(pilot, rows, executor);
    cholesky.solve_triangular(explained, simd::Solve::forward, executor);
    const Vector diagonal = kernel.diagonal(rows, executor);
    for (Index i = 0; i < std::ssize(rows); ++i) {
      // The score times the ridge: k(x, x) - k(x, S) (K_SS + ridge · I)⁻¹ k(S, x).
      const double score = diagonal[i] - explained.col(i).squaredNorm();
      const double time = -std::log1p(-random.uniform()) / score;
      earliest.emplace(score > 0 ? time : kInfinity, rows[i]);
      if (std::ssize(earliest) > count) earliest.pop();
    }
  });
  Indices chosen;
  for (; !earliest.empty(); earliest.pop()) chosen.push_back(earliest.top().second);
  std::ranges::sort(chosen);
  return chosen;
}

// As in k-means++, a round draws many candidates from stale residuals and thins them by rejection,
// which keeps the distribution and turns the updates into matrix products.
Indices random_pivots(const KernelMatrix& kernel, const Indices& pool, Index count, Random& random,
                      const Executor& executor) {
  require_memory(sizeof(double) * static_cast<double>(count) * static_cast<double>(pool.size()),
                 concat("choosing ", count, " landmarks by randomly pivoted Cholesky"),
                 "take fewer landmarks or another method");
  Vector residuals = kernel.diagonal(pool, executor).cwiseMax(0);
  const double negligible = kRankTolerance * residuals.maxCoeff();
  Matrix factor(count, std::ssize(pool));
  Indices chosen;
  while (std::ssize(chosen) < count) {
    const Index rank = std::ssize(chosen);
    const Indices candidates = draw_weighted(std::span(residuals.data(), pool.size()),
                                             std::clamp<Index>(rank / 2, 16, 192), random);
    if (candidates.empty()) break;
    Vector thresholds = residuals(candidates);
    for (double& threshold : thresholds)
      threshold = std::max(negligible, random.uniform() * threshold);
    const Indices drawn = gather(pool, candidates);
    const Matrix known = factor.topRows(rank)(Eigen::all, candidates);
    const Accepted accepted = accept_pivots(
        kernel.block(drawn, drawn, executor) - multiply(known, known, executor, Transposed::left),
        thresholds, count - rank);
    if (accepted.positions.empty()) {
      residuals(candidates).setZero();  // They were rounding.
      continue;
    }

    const Indices fresh = gather(drawn, accepted.positions);
    const Matrix overlap = known(Eigen::all, accepted.positions);
    kernel.for_blocks(pool, [&](Range range, const Indices& rows) {
      auto part = factor.middleCols(range.begin, range.size());
      Matrix added = kernel.block(fresh, rows, executor) -
                     multiply(overlap, part.topRows(rank), executor, Transposed::left);
      solve_triangular(accepted.lower, added, simd::Solve::forward, executor);
      part.middleRows(rank, added.rows()) = added;
      for (Index i = 0; i < range.size(); ++i) {
        double& residual = residuals[range.begin + i];
        residual -= added.col(i).squaredNorm();
        if (!(residual > negligible)) residual = 0;
      }
    });
    for (const Index position : accepted.positions) residuals[candidates[position]] = 0;
    chosen.insert(chosen.end(), fresh.begin(), fresh.end());
  }
  return chosen.empty() ? Indices{pool.front()} : chosen;
}

}  // namespace condex
