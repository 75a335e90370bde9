#include "kernel/landmarks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernel/kmeans.hpp"
#include "kernel/pairwise.hpp"
#include "kernel/samplers.hpp"

namespace condex {
namespace {

std::vector<Index> draw_pool(Index rows, LandmarkMethod method, Index count, Random& random) {
  constexpr Index kFewestRows = 8192;
  const Index per_landmark =
      method == LandmarkMethod::random_pivots ? 4 : (method == LandmarkMethod::leverage ? 64 : 16);
  return random.sample(rows, std::max(kFewestRows, per_landmark * count));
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

double median_distance(const FeatureSpace& features, const Rows& rows, const Metric& metric,
                       const Executor& executor) {
  constexpr Index kRows = 1000;
  const Rows sample = rows.sample(kRows);
  return median_distance(distinct_points(features.points(sample, metric, executor)), executor);
}

double median_distance(const Matrix& points, const Executor& executor) {
  constexpr Index kMostPoints = 4096;
  const Matrix sample = points(Eigen::all, Random(0).sample(points.cols(), kMostPoints));
  const Index count = sample.cols();
  if (count < 2) return 1;
  Matrix squares = pairwise({}, sample, sample, executor);
  // Packs the entries above the diagonal at the front.
  double* const first = squares.data();
  double* last = first;
  for (Index j = 1; j < count; ++j) last = std::copy_n(squares.col(j).data(), j, last);
  double* const upper = first + (last - first) / 2;
  std::nth_element(first, upper, last);
  const double lower = (last - first) % 2 == 0 ? *std::max_element(first, upper) : *upper;
  const double median = (std::sqrt(lower) + std::sqrt(*upper)) / 2;
  return median > 0 ? median : 1;
}

}  // namespace condex
