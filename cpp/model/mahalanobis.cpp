#include "model/mahalanobis.hpp"

#include <algorithm>
#include <array>

#include "simd/loops.hpp"

namespace condex {
namespace {

simd::MahalanobisView view_of(const Mahalanobis& metric) {
  return {metric.centre.data(), metric.scales.data(), metric.mixing.data(), metric.features(),
          metric.dims()};
}

}  // namespace

template <class T>
void Mahalanobis::apply(const double* features, Index count, T* points) const {
  const simd::MahalanobisView view = view_of(*this);
  if (mixing.empty()) return simd::kernels<T>().rescale(view, features, count, points);
  constexpr Index kRows = 16;
  alignas(64) std::array<double, kRows * kMaxMixed> scaled;
  for (Index first = 0; first < count; first += kRows) {
    const Index rows = std::min(kRows, count - first);
    simd::loops().f64.rescale(view, features + first * view.features, rows, scaled.data());
    simd::kernels<T>().mix(view, scaled.data(), rows, points + first * view.dims);
  }
}

template void Mahalanobis::apply(const double*, Index, float*) const;
template void Mahalanobis::apply(const double*, Index, double*) const;

void Mahalanobis::rescale(const double* features, double* scaled) const {
  simd::loops().f64.rescale(view_of(*this), features, 1, scaled);
}

}  // namespace condex
