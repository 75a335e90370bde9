// k-means on a set of points that is held in memory.
#pragma once

#include <span>
#include <vector>

#include "base/random.hpp"
#include "linalg/matrix.hpp"

namespace condex {

// The columns that k-means++ picks (Arthur and Vassilvitskii, 2007). They are distinct points, so
// there are fewer than `count` if the set has fewer.
std::vector<Index> kmeans_plus_plus(const Matrix& points, Index count, Random& random,
                                    const Executor& executor);

// The same among `size` points of any kind. `to_nearest` gives every point's squared distance to
// the nearest of some, and `among` the squared distances between some.
std::vector<Index> kmeans_plus_plus(
    Index size, Index count, Random& random,
    FunctionRef<std::vector<double>(const std::vector<Index>&)> to_nearest,
    FunctionRef<Matrix(const std::vector<Index>&)> among);

// Positions drawn with replacement, in proportion to the weights. None if all weights are zero.
std::vector<Index> draw_weighted(std::span<const double> weights, Index count, Random& random);

// Improves the centres by at most ten rounds of Lloyd's algorithm.
void lloyd(const Matrix& points, Matrix& centres, const Executor& executor);

}  // namespace condex
