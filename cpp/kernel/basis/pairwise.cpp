#include "kernel/basis/pairwise.hpp"

#include <algorithm>

#include "base/scratch.hpp"

namespace condex {
namespace {

// Calls `use(columns, tile)` for each tile of points.
template <class T, class Use>
void for_tiles(Profile profile, const PackedLandmarks<T>& landmarks, const MatrixView& points,
               const Executor& executor, const Use& use) {
  const Index tile_points = landmarks.tile_points();
  const Executor sized =
      executor.sized_for(landmarks.nanoseconds_per_point() * static_cast<double>(points.cols()));
  sized.for_blocks({0, points.cols()}, 2 * tile_points, [&](Range block, int) {
    Scratch scratch;
    T* values = scratch.take<T>(tile_points * landmarks.padded());
    T* narrowed = scratch.take<T>(tile_points * landmarks.dims());
    for (const Range tile : block.split(tile_points)) {
      for (Index i = 0; i < tile.size(); ++i) {
        std::copy_n(points.col(tile.begin + i).data(), points.rows(), narrowed + i * points.rows());
      }
      use(tile, landmarks.evaluate(profile, narrowed, tile.size(), values));
    }
  });
}

}  // namespace

void pairwise(Profile profile, const PackedLandmarks<double>& landmarks, const MatrixView& points,
              MatrixRef out, const Executor& executor, const Vector& factors) {
  for_tiles(profile, landmarks, points, executor, [&](Range columns, KernelTile<double> tile) {
    for (Index i = 0; i < tile.points; ++i) {
      const auto values = Vector::Map(tile.values + i * tile.landmarks, landmarks.count());
      const Index j = columns.begin + i;
      if (factors.size() == 0 || factors[j] == 1) {
        std::ranges::copy_n(values.data(), values.size(), out.col(j).data());
      } else {
        out.col(j) = factors[j] * values;
      }
    }
  });
}

Matrix pairwise(Profile profile, const Matrix& landmarks, const MatrixView& points,
                const Executor& executor, const Vector& factors) {
  Matrix result = large_matrix(landmarks.cols(), points.cols());
  pairwise(profile, {values_of(landmarks), landmarks.rows()}, points, result, executor, factors);
  return result;
}

Nearest nearest_landmarks(const Matrix& landmarks, const MatrixView& points,
                          const Executor& executor) {
  Nearest nearest{std::vector<Index>(points.cols()), std::vector<double>(points.cols())};
  const PackedLandmarks<float> packed(values_of(landmarks), landmarks.rows());
  for_tiles({}, packed, points, executor, [&](Range columns, KernelTile<float> tile) {
    Index* positions = nearest.landmarks.data() + columns.begin;
    simd::kernels<float>().smallest(tile, positions);
    for (Index i = 0; i < tile.points; ++i) {
      nearest.squared_distances[columns.begin + i] = tile.values[i * tile.landmarks + positions[i]];
    }
  });
  return nearest;
}

}  // namespace condex
