// Chooses landmarks, on a sample of the rows whose size follows from the number of landmarks.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/random.hpp"
#include "kernel/features.hpp"

namespace condex {

enum class LandmarkMethod : std::uint8_t { uniform, kmeans_plus_plus, kmeans };

// Throws InputError for an unknown name.
LandmarkMethod landmark_method(std::string_view name);

// At most `count` distinct points in the metric's space. With no more rows than that, all of them.
Matrix choose_landmarks(const FeatureSpace& features, const Rows& rows, const Metric& metric,
                        LandmarkMethod method, Index count, Random& random,
                        const Executor& executor);

// The first occurrence of each point. Repeats would make the landmarks' kernel matrix singular.
Matrix distinct_points(const Matrix& points);

// The median distance between two of the points, or 1 if there is only one.
double median_distance(const Matrix& points, const Executor& executor);

}  // namespace condex
