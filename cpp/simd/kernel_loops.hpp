// The steps of a fused kernel pass. Each works on one tile: a few points against all landmarks,
// small enough to stay in cache from one step to the next.
//
// A point's results are the same bits whichever tile it is in and however many points are with it.
#pragma once

#include <cstdint>

#include "base/index.hpp"

namespace condex::simd {

// Points are in units of the length scale.
enum class KernelShape : std::uint8_t {
  // Functions of the squared distance u.
  matern12,
  matern32,
  matern52,
  rbf,
  laplacian,   // exp(-‖x - z‖₁)
  polynomial,  // The loops give x · z, which PackedLandmarks raises to its power.
};

// Landmarks in panels of KernelLoops::panel: the first coordinate of a panel's landmarks, then the
// second, and so on. `count` is padded to whole panels.
template <class T>
struct PackedPoints {
  const T* data;
  Index count;
  Index dims;
  // Null, or the same panels times -2, each followed by its landmarks' squared norms. Smooth
  // float32 kernels then take ‖x‖² - 2 x·z + ‖z‖², which is half the arithmetic.
  const T* expanded = nullptr;
};

// A matrix of `count` columns in panels of KernelLoops::panel, each row by row. A panel leaves out
// its last rows where they are zero, so that a triangle costs half as much as a square.
template <class T>
struct PackedColumns {
  const T* data;
  const Index* starts;  // For each panel and one more: the rows of those before it.
  Index count;
};

// `points` rows of `landmarks` values each, one row after another. `landmarks` is a padded count.
template <class T>
struct KernelTile {
  T* values;
  Index points;
  Index landmarks;
};

// The arrays of a Mahalanobis (model/mahalanobis.hpp).
struct MahalanobisView {
  const double* centre;
  const double* scales;
  const double* mixing;
  Index features;
  Index dims;
};

// No scaled feature is farther from zero. Every kernel is zero long before this, and its square is
// finite in float32.
inline constexpr double kFarthest = 1e15;

template <class T>
struct KernelLoops {
  Index panel;

  // The two halves of a metric, for `count` rows that lie one after another.
  void (*rescale)(const MahalanobisView& metric, const double* features, Index count, T* scaled);
  void (*mix)(const MahalanobisView& metric, const double* scaled, Index count, T* points);

  // Fills the tile from its points, which lie one after another. It subtracts before it squares:
  // expanding the square would lose small distances to rounding.
  void (*squared_distances)(const T* points, PackedPoints<T> landmarks, KernelTile<T> tile);
  // The same, with k(u) in place of each squared distance u. It may use `expanded` landmarks.
  void (*kernel)(KernelShape shape, const T* points, PackedPoints<T> landmarks, KernelTile<T> tile);
  // The same with dk/du, taken as zero at the cusp of Matérn-1/2. Only for functions of u.
  void (*slope)(KernelShape shape, const T* points, PackedPoints<T> landmarks, KernelTile<T> tile);
  // scores[i * outputs + c] += Σⱼ tile[i, j] · coefficients[c * landmarks + j]
  void (*combine)(KernelTile<T> tile, const T* coefficients, Index outputs, double* scores);
  // out[i * matrix.count + c] = Σⱼ tile[i, j] · matrix[j, c]
  void (*product)(KernelTile<T> tile, PackedColumns<T> matrix, T* out);
  // sums[c * landmarks + j] += scale · Σᵢ tile[i, j] · weights[i * outputs + c]
  void (*scatter)(KernelTile<T> tile, const T* weights, double scale, Index outputs, double* sums);
  // The position of the first smallest value in each of the tile's rows.
  void (*smallest)(KernelTile<T> tile, Index* positions);
};

}  // namespace condex::simd
