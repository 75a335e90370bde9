#include "kernel/kmeans.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "kernel/pairwise.hpp"

namespace condex {

// Updating every point's distance after each pick would be one slow pass over memory for each
// centre. Instead a round draws many candidates from the distances as they stood, and accepts each
// with the ratio of its true distance to that stale one. By rejection sampling, the picks have
// exactly the distribution of k-means++.
std::vector<Index> kmeans_plus_plus(const Matrix& points, Index count, Random& random,
                                    const Executor& executor) {
  std::vector<Index> chosen;
  std::vector<Index> fresh{random.below(points.cols())};
  std::vector<double> distances(points.cols(), std::numeric_limits<double>::infinity());
  std::vector<double> cumulative(points.cols());
  for (;;) {
    chosen.insert(chosen.end(), fresh.begin(), fresh.end());
    const Index missing = count - std::ssize(chosen);
    if (missing <= 0) return chosen;
    const Nearest nearest = nearest_landmarks(points(Eigen::all, fresh), points, executor);
    std::ranges::transform(distances, nearest.squared_distances, distances.begin(),
                           [](double a, double b) { return std::min(a, b); });
    std::partial_sum(distances.begin(), distances.end(), cumulative.begin());
    if (cumulative.back() == 0) return chosen;

    std::vector<Index> candidates(std::clamp<Index>(std::ssize(chosen) / 2, 16, 256));
    for (Index& candidate : candidates) {
      const auto found = std::ranges::upper_bound(cumulative, random.uniform() * cumulative.back());
      candidate = std::min<Index>(found - cumulative.begin(), points.cols() - 1);
    }
    const Matrix drawn = points(Eigen::all, candidates);
    const Matrix between = pairwise({}, drawn, drawn, executor);
    std::vector<Index> accepted;
    fresh.clear();
    for (Index c = 0; c < drawn.cols() && std::ssize(fresh) < missing; ++c) {
      const double threshold = random.uniform() * distances[candidates[c]];
      if (std::ranges::all_of(accepted, [&](Index a) { return between(a, c) > threshold; })) {
        accepted.push_back(c);
        fresh.push_back(candidates[c]);
      }
    }
  }
}

void lloyd(const Matrix& points, Matrix& centres, const Executor& executor) {
  constexpr int kMostRounds = 10;
  constexpr double kWorthwhileGain = 0.003;
  double previous = std::numeric_limits<double>::infinity();
  for (int round = 0; round < kMostRounds; ++round) {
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
