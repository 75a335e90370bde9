// The two halves of a metric: scaling features, and mixing them into points.
#pragma once

#include <array>

#include "simd/kernel_loops.hpp"
#include "simd/loops/packet.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd {

template <class T>
[[gnu::flatten]] void rescale(const MahalanobisView& metric, const double* features, Index count,
                              T* scaled) {
  const Index size = metric.features;
  in_register_blocks<kVectorBytes / sizeof(double)>(size, [&](Index f, auto width) {
    using Doubles = Vector<double, width * sizeof(double)>;
    const auto centre = load<Doubles>(metric.centre + f);
    const auto scales = load<Doubles>(metric.scales + f);
    const Doubles farthest = Doubles{} + kFarthest;
    for (Index i = 0; i < count; ++i) {
      Doubles value = (load<Doubles>(features + i * size + f) - centre) * scales;
      value = value < farthest ? value : farthest;
      value = value > -farthest ? value : -farthest;
      store(scaled + i * size + f, __builtin_convertvector(value, Vector<T, width * sizeof(T)>));
    }
  });
}

template <class T>
[[gnu::flatten]] void mix(const MahalanobisView& metric, const double* scaled, Index count,
                          T* points) {
  in_register_blocks<4>(count, [&](Index first, auto height) {
    in_register_blocks<kVectorBytes / sizeof(double)>(metric.dims, [&](Index d, auto width) {
      using Doubles = Vector<double, width * sizeof(double)>;
      std::array<Doubles, decltype(height)::value> sums{};
      for (Index f = 0; f < metric.features; ++f) {
        const auto column = load<Doubles>(metric.mixing + f * metric.dims + d);
        unrolled<sums.size()>(
            [&](int i) { sums[i] += column * scaled[(first + i) * metric.features + f]; });
      }
      unrolled<sums.size()>([&](int i) {
        store(points + (first + i) * metric.dims + d,
              __builtin_convertvector(sums[i], Vector<T, width * sizeof(T)>));
      });
    });
  });
}

}  // namespace condex::simd
