#include "kernel/landmarks/landmarks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernel/basis/pairwise.hpp"
#include "kernel/landmarks/kmeans.hpp"
#include "kernel/landmarks/samplers.hpp"

namespace condex {
namespace {

std::vector<Index> draw_pool(Index rows, LandmarkMethod method, Index count, Random& random) {
  constexpr Index kMinRows = 8192;
  const Index per_landmark =
      method == LandmarkMethod::random_pivots ? 4 : (method == LandmarkMethod::leverage ? 64 : 16);
  return random.sample(rows, std::max(kMinRows, per_landmark * count));
}

// Samplers that use the kernel read rows over and over, so their pool is gathered first. Leverage
// scores need a pool only in a team.
RowKernelMatrix within_reach(const RowKernelMatrix& kernel, LandmarkMethod method, Index count,
                             Random random) {
  const bool reads_all = method == LandmarkMethod::leverage && !kernel.rows().team().has_others();
  if (!uses_kernel(method) || reads_all) return kernel;
  return kernel.on(kernel.rows().gather(draw_pool(kernel.size(), method, count, random)));
}

std::vector<Index> first_occurrences(const Matrix& points) {
  std::vector<Index> order(points.cols());
  std::iota(order.begin(), order.end(), 0);
  const auto point = [&](Index j) { return std::span(points.col(j).data(), points.rows()); };
  std::ranges::stable_sort(order, std::ranges::lexicographical_compare, point);
  order.erase(std::ranges::unique(order, std::ranges::equal, point).begin(), order.end());
  std::ranges::sort(order);
  return order;
}

struct Bounds {
  double lowest;
  double highest;
};

// Bounds on the median squared distance, five standard errors to each side of a sample's.
Bounds likely_bounds(const Matrix& points) {
  constexpr Index kDraws = 1024;
  constexpr Index kMargin = 80;
  if (points.cols() * points.cols() < 32 * kDraws) return {0, INFINITY};
  Random random(0);
  std::vector<double> squares(kDraws);
  for (double& square : squares) {
    const Index i = random.below(points.cols());
    square = (points.col(i) - points.col(random.below(points.cols()))).squaredNorm();
  }
  std::ranges::sort(squares);
  return {squares[kDraws / 2 - kMargin], squares[kDraws / 2 + kMargin]};
}

// The squared distances that lie within some bounds, and the number below those.
struct Pairs {
  std::vector<double> squares;
  Index below = 0;
};

Pairs pairs_between(const Matrix& points, Bounds bounds, const Executor& executor) {
  const Executor sized = executor.sized_for(static_cast<double>(points.cols() * points.cols()));
  std::vector<Pairs> parts(sized.threads());
  sized.for_blocks({0, points.cols()}, 64, [&](Range block, int thread) {
    Matrix squares = pairwise({}, points.leftCols(block.end),
                              points.middleCols(block.begin, block.size()), Executor());
    double* kept = squares.data();
    Index below = 0;
    for (Index j = 0; j < block.size(); ++j) {
      for (const double square : squares.col(j).head(block.begin + j)) {
        *kept = square;
        kept += (square >= bounds.lowest) & (square <= bounds.highest);
        below += square < bounds.lowest ? 1 : 0;
      }
    }
    parts[thread].squares.insert(parts[thread].squares.end(), squares.data(), kept);
    parts[thread].below += below;
  });
  Pairs all;
  for (const Pairs& part : parts) {
    all.squares.insert(all.squares.end(), part.squares.begin(), part.squares.end());
    all.below += part.below;
  }
  return all;
}

}  // namespace

LandmarkMethod landmark_method(std::string_view name) {
  if (name == "uniform") return LandmarkMethod::uniform;
  if (name == "kmeans++") return LandmarkMethod::kmeans_plus_plus;
  if (name == "kmeans") return LandmarkMethod::kmeans;
  if (name == "kernel_kmeans++") return LandmarkMethod::kernel_kmeans_plus_plus;
  if (name == "leverage") return LandmarkMethod::leverage;
  if (name == "rpcholesky") return LandmarkMethod::random_pivots;
  fail("landmarks must be 'uniform', 'kmeans++', 'kmeans', 'kernel_kmeans++', 'leverage', ",
       "'rpcholesky' or an array of rows, not '", name, "'");
}

std::vector<Index> choose_rows(const KernelMatrix& kernel, LandmarkMethod method, Index count,
                               Random& random, const Executor& executor) {
  const Index size = kernel.size();
  switch (count >= size ? LandmarkMethod::uniform : method) {
    case LandmarkMethod::kmeans_plus_plus:
    case LandmarkMethod::kernel_kmeans_plus_plus:
      return kernel_kmeans_plus_plus(kernel, draw_pool(size, method, count, random), count, random,
                                     executor);
    case LandmarkMethod::leverage:
      return ridge_leverage(kernel, count, random, executor);
    case LandmarkMethod::random_pivots:
      return random_pivots(kernel, draw_pool(size, method, count, random), count, random, executor);
    default:
      return random.sample(size, count);
  }
}

Landmarks choose_landmarks(const RowKernelMatrix& whole, LandmarkMethod method, Index count,
                           Random& random, const Executor& executor) {
  const RowKernelMatrix kernel = within_reach(whole, method, count, random);
  std::vector<Index> rows;
  if (method == LandmarkMethod::uniform || uses_kernel(method) || count >= kernel.size()) {
    rows = choose_rows(kernel, method, count, random, executor);
  } else {
    const std::vector<Index> pool = draw_pool(kernel.size(), method, count, random);
    const Matrix sample = kernel.points(pool, executor);
    rows = kmeans_plus_plus(sample, count, random, executor);
    if (method == LandmarkMethod::kmeans) {
      Matrix centres = sample(Eigen::all, rows);
      lloyd(sample, centres, executor);
      return {distinct_points(centres), {}};
    }
    for (Index& row : rows) row = pool[row];
  }
  const Rows chosen = kernel.rows().gather(std::move(rows));
  const Matrix points = kernel.features().points(chosen, kernel.metric(), executor);
  std::vector<Index> kept = first_occurrences(points);
  Matrix distinct = points(Eigen::all, kept);
  for (Index& row : kept) row = chosen.identity(row);
  return {std::move(distinct), std::move(kept)};
}

Matrix distinct_points(const Matrix& points) {
  return points(Eigen::all, first_occurrences(points));
}

double median_distance(const FeatureSpace& features, const Rows& rows, const Mahalanobis& metric,
                       const Executor& executor) {
  constexpr Index kRows = 1000;
  const Rows sample = rows.sample(kRows);
  return median_distance(distinct_points(features.points(sample, metric, executor)), executor);
}

double median_distance(const Matrix& points, const Executor& executor) {
  constexpr Index kMaxPoints = 4096;
  const Matrix sample = points(Eigen::all, Random(0).sample(points.cols(), kMaxPoints));
  const Index count = sample.cols();
  if (count < 2) return 1;
  const Index pairs = count * (count - 1) / 2;
  // Few pairs lie near the median of a random draw of them, and the true one almost surely does.
  Pairs near = pairs_between(sample, likely_bounds(sample), executor);
  if (near.below > (pairs - 1) / 2 || near.below + std::ssize(near.squares) <= pairs / 2) {
    near = pairs_between(sample, {0, INFINITY}, executor);
  }
  const auto upper = near.squares.begin() + (pairs / 2 - near.below);
  std::ranges::nth_element(near.squares, upper);
  const double lower = pairs % 2 == 0 ? *std::max_element(near.squares.begin(), upper) : *upper;
  const double median = (std::sqrt(lower) + std::sqrt(*upper)) / 2;
  return median > 0 ? median : 1;
}

}  // namespace condex
