// Chooses landmarks. Only leverage scores look at every row, and not in a team; the other methods
// work on a sample whose size follows from the number of landmarks.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/random.hpp"
#include "kernel/landmarks/kernel_matrix.hpp"

namespace condex {

enum class LandmarkMethod : std::uint8_t {
  uniform,
  kmeans_plus_plus,
  kmeans,
  // These depend on the kernel and its scale.
  kernel_kmeans_plus_plus,
  leverage,
  random_pivots,
};

// Throws InputError for an unknown name.
LandmarkMethod landmark_method(std::string_view name);
inline bool uses_kernel(LandmarkMethod method) { return method > LandmarkMethod::kmeans; }

struct Landmarks {
  Matrix points;            // In the metric's space.
  std::vector<Index> rows;  // Their numbers in the table. Empty if they are not rows.
};

// At most `count` distinct points. With no more rows than that, all of them.
Landmarks choose_landmarks(const RowKernelMatrix& whole, LandmarkMethod method, Index count,
                           Random& random, const Executor& executor);

// At most `count` rows, where the kernel's values are all that is known. k-means++ then works in
// the kernel's distance, and k-means gives way to uniform sampling.
std::vector<Index> choose_rows(const KernelMatrix& kernel, LandmarkMethod method, Index count,
                               Random& random, const Executor& executor);

// The first occurrence of each point. Repeats would make the landmarks' kernel matrix singular.
Matrix distinct_points(const Matrix& points);

// The median distance between two of the points, or 1 if there is only one.
double median_distance(const Matrix& points, const Executor& executor);
// The same for distinct rows, from a sample that is the same at every call.
double median_distance(const FeatureSpace& features, const Rows& rows, const Mahalanobis& metric,
                       const Executor& executor);

}  // namespace condex
