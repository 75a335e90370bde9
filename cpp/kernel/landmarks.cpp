#include "kernel/landmarks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernel/kmeans.hpp"
#include "kernel/pairwise.hpp"

namespace condex {

LandmarkMethod landmark_method(std::string_view name) {
  if (name == "uniform") return LandmarkMethod::uniform;
  if (name == "kmeans++") return LandmarkMethod::kmeans_plus_plus;
  if (name == "kmeans") return LandmarkMethod::kmeans;
  fail("landmarks must be 'uniform', 'kmeans++', 'kmeans' or an array of rows, not '", name, "'");
}

Matrix choose_landmarks(const FeatureSpace& features, const Rows& rows, const Metric& metric,
                        LandmarkMethod method, Index count, Random& random,
                        const Executor& executor) {
  constexpr Index kRowsPerLandmark = 16;
  constexpr Index kFewestRows = 8192;
  const bool uniform = method == LandmarkMethod::uniform || count >= rows.size();
  const Index sample_size = uniform ? count : std::max(kFewestRows, kRowsPerLandmark * count);
  const Matrix sample =
      features.points(rows.select(random.sample(rows.size(), sample_size)), metric, executor);
  if (uniform) return distinct_points(sample);
  Matrix landmarks = sample(Eigen::all, kmeans_plus_plus(sample, count, random, executor));
  if (method == LandmarkMethod::kmeans) lloyd(sample, landmarks, executor);
  return distinct_points(landmarks);
}

Matrix distinct_points(const Matrix& points) {
  std::vector<Index> order(points.cols());
  std::iota(order.begin(), order.end(), 0);
  const auto point = [&](Index j) { return std::span(points.col(j).data(), points.rows()); };
  std::ranges::stable_sort(order, std::ranges::lexicographical_compare, point);
  order.erase(std::ranges::unique(order, std::ranges::equal, point).begin(), order.end());
  std::ranges::sort(order);
  return points(Eigen::all, order);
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
