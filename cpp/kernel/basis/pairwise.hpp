// Quantities between every landmark and every point of a set that is small enough to hold. Both
// sets have one point in each column; results have a row for each landmark and a column for each
// point.
#pragma once

#include <vector>

#include "linalg/matrix.hpp"
#include "serving/packed.hpp"

namespace condex {

// `factors`, if given, has one for each point, by which its column is multiplied.
void pairwise(Profile profile, const PackedLandmarks<double>& landmarks, const MatrixView& points,
              MatrixRef out, const Executor& executor, const Vector& factors = {});
Matrix pairwise(Profile profile, const Matrix& landmarks, const MatrixView& points,
                const Executor& executor, const Vector& factors = {});

struct Nearest {
  std::vector<Index> landmarks;
  std::vector<double> squared_distances;
};

// Each point's nearest landmark, judged in float32.
Nearest nearest_landmarks(const Matrix& landmarks, const MatrixView& points,
                          const Executor& executor);

}  // namespace condex
