#include "model/packed.hpp"

#include <algorithm>
#include <cmath>

namespace condex {

template <class T>
PackedLandmarks<T>::PackedLandmarks(std::span<const double> points, Index dims)
    : count_(std::ssize(points) / dims), dims_(dims) {
  constexpr T kPadding = 1e30F;
  const Index panel = simd::real_loops<T>().kernel.panel;
  padded_ = round_up(count_, simd::real_loops<T>().kernel.padding);
  panels_.assign(padded_ * dims, kPadding);
  for (Index j = 0; j < count_; ++j) {
    for (Index f = 0; f < dims; ++f) {
      panels_[(j / panel * dims + f) * panel + j % panel] = static_cast<T>(points[j * dims + f]);
    }
  }
}

template <class T>
Index PackedLandmarks<T>::tile_points() const {
  constexpr Index kTileValues = Index{128} * 1024 / sizeof(T);
  return std::clamp<Index>(kTileValues / padded_ / 4 * 4, 8, 32);
}

template <class T>
KernelTile<T> PackedLandmarks<T>::squared_distances(const T* points, Index count, T* values) const {
  const KernelTile<T> tile{values, count, padded_};
  simd::real_loops<T>().kernel.squared_distances(points, {panels_.data(), padded_, dims_}, tile);
  return tile;
}

template <class T>
KernelTile<T> PackedLandmarks<T>::kernel(KernelShape shape, const T* points, Index count,
                                         T* values) const {
  const KernelTile<T> tile{values, count, padded_};
  simd::real_loops<T>().kernel.kernel(shape, points, {panels_.data(), padded_, dims_}, tile);
  return tile;
}

template <class T>
KernelTile<T> PackedLandmarks<T>::slope(KernelShape shape, const T* points, Index count,
                                        T* values) const {
  const KernelTile<T> tile{values, count, padded_};
  simd::real_loops<T>().kernel.slope(shape, points, {panels_.data(), padded_, dims_}, tile);
  return tile;
}

template <class T>
PackedCoefficients<T>::PackedCoefficients(const double* coefficients, Index stride, Index outputs,
                                          const PackedLandmarks<T>& landmarks)
    : values_(landmarks.padded() * outputs), scales_(outputs) {
  for (Index c = 0; c < outputs; ++c) {
    scales_[c] = narrow(std::span(coefficients + c * stride, landmarks.count()),
                        values_.data() + c * landmarks.padded());
  }
}

template <class T>
void PackedCoefficients<T>::multiply(KernelTile<T> tile, double* products) const {
  const Index outputs = std::ssize(scales_);
  std::fill_n(products, tile.points * outputs, 0.0);
  simd::real_loops<T>().kernel.combine(tile, values_.data(), outputs, products);
  for (Index i = 0; i < tile.points; ++i) {
    for (Index c = 0; c < outputs; ++c) products[i * outputs + c] *= scales_[c];
  }
}

template <class T>
double narrow(std::span<const double> values, T* out) {
  constexpr double kNegligible = 1e-20;
  double largest = 1e-290;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  const double scale = std::ldexp(1.0, std::ilogb(largest));
  const double inverse = 1 / scale;
  for (const double value : values) {
    const double scaled = value * inverse;
    *out++ = static_cast<T>(std::abs(scaled) < kNegligible ? 0 : scaled);
  }
  return scale;
}

template class PackedLandmarks<float>;
template class PackedLandmarks<double>;
template class PackedCoefficients<float>;
template class PackedCoefficients<double>;
template double narrow(std::span<const double>, float*);
template double narrow(std::span<const double>, double*);

}  // namespace condex
