#include "kernel/landmarks/kmeans.hpp"

#include <algorithm>
#include <numeric>

#include "kernel/basis/pairwise.hpp"

namespace condex {

// Updating every point's distance after each pick would be one slow pass over memory for each
// centre. Instead a round draws many candidates from the distances as they stood, and accepts each
// with the ratio of its true distance to that stale one. By rejection sampling, the picks have
// exactly the distribution of k-means++.
std::vector<Index> kmeans_plus_plus(
    Index size, Index count, Random& random,
    FunctionRef<std::vector<double>(const std::vector<Index>&)> to_nearest,
    FunctionRef<Matrix(const std::vector<Index>&)> among) {
  std::vector<Index> chosen;
  std::vector<Index> fresh{random.below(size)};
  std::vector<double> distances(size, kInfinity);
  for (;;) {
    chosen.insert(chosen.end(), fresh.begin(), fresh.end());
    const Index missing = count - std::ssize(chosen);
    if (missing <= 0) return chosen;
    std::ranges::transform(distances, to_nearest(fresh), distances.begin(),
                           [](double a, double b) { return std::min(a, b); });
    const std::vector<Index> candidates =
        draw_weighted(distances, std::clamp<Index>(std::ssize(chosen) / 2, 16, 256), random);
    if (candidates.empty()) return chosen;
    const Matrix between = among(candidates);
    std::vector<Index> accepted;
    fresh.clear();
    for (Index c = 0; c < between.cols() && std::ssize(fresh) < missing; ++c) {
      const double threshold = random.uniform() * distances[candidates[c]];
      if (std::ranges::all_of(accepted, [&](Index a) { return between(a, c) > threshold; })) {
        accepted.push_back(c);
        fresh.push_back(candidates[c]);
      }
    }
  }
}

std::vector<Index> kmeans_plus_plus(const Matrix& points, Index count, Random& random,
                                    const Executor& executor) {
  return kmeans_plus_plus(
      points.cols(), count, random,
      [&](const std::vector<Index>& some) {
        return nearest_landmarks(points(Eigen::all, some), points, executor).squared_distances;
      },
      [&](const std::vector<Index>& some) {
        const Matrix drawn = points(Eigen::all, some);
        return pairwise({}, drawn, drawn, executor);
      });
}

std::vector<Index> draw_weighted(std::span<const double> weights, Index count, Random& random) {
  std::vector<double> cumulative(weights.size());
  std::partial_sum(weights.begin(), weights.end(), cumulative.begin());
  std::vector<Index> drawn(cumulative.back() > 0 ? count : 0);
  for (Index& position : drawn) {
    const auto found = std::ranges::upper_bound(cumulative, random.uniform() * cumulative.back());
    position = std::min<Index>(found - cumulative.begin(), std::ssize(weights) - 1);
  }
  return drawn;
}

void lloyd(const Matrix& points, Matrix& centres, const Executor& executor) {
  constexpr int kMaxRounds = 10;
  constexpr double kWorthwhileGain = 0.003;
  double previous = kInfinity;
  for (int round = 0; round < kMaxRounds; ++round) {
    const Nearest nearest = nearest_landmarks(centres, points, executor);
    Matrix sums = Matrix::Zero(centres.rows(), centres.cols());
    Vector sizes = Vector::Zero(centres.cols());
    double inertia = 0;
    for (Index i = 0; i < points.cols(); ++i) {
      sums.col(nearest.landmarks[i]) += points.col(i);
      sizes[nearest.landmarks[i]] += 1;
      inertia += nearest.squared_distances[i];
    }
    for (Index j = 0; j < centres.cols(); ++j) {
      if (sizes[j] > 0) centres.col(j) = sums.col(j) / sizes[j];
    }
    if (inertia >= (1 - kWorthwhileGain) * previous) return;
    previous = inertia;
  }
}

}  // namespace condex
