// Landmarks and coefficients in the layout and precision that the vector loops take. Training and
// serving both evaluate kernels through these.
#pragma once

#include <span>
#include <vector>

#include "base/aligned.hpp"
#include "model/kernel_expansion.hpp"
#include "simd/loops.hpp"

namespace condex {

using simd::KernelTile;

// Rough cost of multiplying one kernel value by one coefficient.
inline constexpr double kNanosecondsPerProduct = 0.04;

// Rough cost of one kernel value, for sizing tasks and choosing between algorithms.
template <class T>
constexpr double nanoseconds_per_kernel_value(Index dims) {
  return (0.35 + 0.025 * static_cast<double>(dims)) * (sizeof(T) == 4 ? 1 : 2.5);
}

// What to make of each squared distance u.
struct Profile {
  enum class Kind : std::uint8_t { squared_distance, kernel, slope };  // u, k(u) or dk/du

  Kind kind = Kind::squared_distance;
  KernelFunction function = KernelShape::rbf;

  static Profile kernel(KernelFunction function) { return {Kind::kernel, function}; }
  static Profile slope(KernelShape shape) { return {Kind::slope, shape}; }
};

template <class T>
class PackedLandmarks {
 public:
  // `points` holds `dims` coordinates for each landmark in turn.
  PackedLandmarks(std::span<const double> points, Index dims);

  Index count() const { return count_; }
  Index padded() const { return padded_; }
  Index dims() const { return dims_; }
  // How many points to put in a tile so that it stays in cache.
  Index tile_points() const;
  double nanoseconds_per_point() const {
    return static_cast<double>(padded_) * nanoseconds_per_kernel_value<T>(dims_);
  }

  // Fills `values` with padded() values for each of `count` points, and returns that tile. The
  // padding is farther away than any landmark. A polynomial that overflows throws InputError.
  KernelTile<T> evaluate(Profile profile, const T* points, Index count, T* values) const;

 private:
  Index count_;
  Index padded_;
  Index dims_;
  AlignedVector<T> panels_;
  AlignedVector<T> expanded_;  // Empty, or as in simd::PackedPoints.
};

template <class T>
class PackedCoefficients {
 public:
  // Output c has one coefficient for each landmark, from coefficients[c * stride] on.
  PackedCoefficients(const double* coefficients, Index stride, Index outputs,
                     const PackedLandmarks<T>& landmarks);

  // Writes the tile times the coefficients, one point's outputs after another's.
  void multiply(KernelTile<T> tile, double* products) const;

 private:
  AlignedVector<T> values_;
  std::vector<double> scales_;
};

// The same for many outputs, such as a feature map's. It is faster, but its sums are in T.
template <class T>
class PackedMatrix {
 public:
  // Enough points in a tile to repay reading all the coefficients.
  static constexpr Index kTilePoints = 96;

  // The arguments are those of PackedCoefficients.
  PackedMatrix(const double* coefficients, Index stride, Index outputs,
               const PackedLandmarks<T>& landmarks);

  void multiply(KernelTile<T> tile, T* products) const;

 private:
  Index outputs_;
  std::vector<Index> starts_;  // As in simd::PackedColumns.
  AlignedVector<T> panels_;
};

// Writes values / scale as T and returns the scale, a power of two near the largest magnitude, so
// that no size of target overflows T or becomes denormal in it.
template <class T>
double narrow(std::span<const double> values, T* out);

}  // namespace condex
