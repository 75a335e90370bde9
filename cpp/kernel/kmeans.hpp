// k-means on a set of points that is held in memory.
#pragma once

#include <vector>

#include "base/random.hpp"
#include "linalg/matrix.hpp"

namespace condex {

// The columns that k-means++ picks (Arthur and Vassilvitskii, 2007). They are distinct points, so
// there are fewer than `count` if the set has fewer.
std::vector<Index> kmeans_plus_plus(const Matrix& points, Index count, Random& random,
                                    const Executor& executor);

// Improves the centres by at most ten rounds of Lloyd's algorithm.
void lloyd(const Matrix& points, Matrix& centres, const Executor& executor);

}  // namespace condex
