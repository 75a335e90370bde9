// Landmark samplers that look at the kernel's values alone, and so work for any kernel. Each
// returns at most `count` different rows, and at least one.
#pragma once

#include "base/random.hpp"
#include "kernel/landmarks/kernel_matrix.hpp"

namespace condex {

// k-means++ among the rows of `pool`, in the distance k(x, x) + k(z, z) - 2 k(x, z) (Oglic and
// Gärtner, 2017).
std::vector<Index> kernel_kmeans_plus_plus(const KernelMatrix& kernel,
                                           const std::vector<Index>& pool, Index count,
                                           Random& random, const Executor& executor);

// Draws from all the rows, without replacement, in proportion to ridge leverage scores that a small
// uniform pilot estimates (Musco and Musco, 2017).
std::vector<Index> ridge_leverage(const KernelMatrix& kernel, Index count, Random& random,
                                  const Executor& executor);

// Randomly pivoted Cholesky among the rows of `pool`: each is drawn in proportion to the part of
// k(x, x) that those before it leave unexplained (Chen, Epperly, Tropp and Webber, 2022). It stops
// early if nothing is left, and holds `count` values for each row of the pool.
std::vector<Index> random_pivots(const KernelMatrix& kernel, const std::vector<Index>& pool,
                                 Index count, Random& random, const Executor& executor);

}  // namespace condex
