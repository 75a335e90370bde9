#include "model/metric.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>

namespace condex {

template <class T>
void Metric::apply(double* features, T* point) const {
  // Every kernel is zero long before this, and its square is finite in float32.
  constexpr double kFar = 1e15;
  const Index count = this->features();
  const auto array = [&](auto* values) { return Eigen::ArrayXd::Map(values, count); };
  array(features) =
      ((array(features) - array(centre.data())) * array(scales.data())).max(-kFar).min(kFar);
  if (mixing.empty()) {
    std::copy_n(features, count, point);
    return;
  }
  const Index size = dims();
  const auto mix = [&]<std::size_t kCount>(Index first, std::array<double, kCount> sums) {
    for (Index f = 0; f < count; ++f) {
      for (std::size_t d = 0; d < kCount; ++d)
        sums[d] += mixing[f * size + first + d] * features[f];
    }
    std::ranges::copy(sums, point + first);
  };
  Index first = 0;
  for (; first + 8 <= size; first += 8) mix(first, std::array<double, 8>{});
  for (; first + 2 <= size; first += 2) mix(first, std::array<double, 2>{});
  if (first < size) mix(first, std::array<double, 1>{});
}

template void Metric::apply(double*, float*) const;
template void Metric::apply(double*, double*) const;

void Metric::write(ByteWriter& out) const {
  out.array(centre);
  out.array(scales);
  out.array(mixing);
}

Metric Metric::read(ByteReader& in, Index features) {
  Metric metric{in.finite_array(), in.finite_array(), in.finite_array()};
  expect_in_file(features > 0 && metric.features() == features &&
                     std::ssize(metric.scales) == features &&
                     std::ssize(metric.mixing) % features == 0,
                 "a metric does not match its features");
  return metric;
}

}  // namespace condex
