// The standard normal distribution, and mixtures of a few normals.
#pragma once

#include <array>
#include <span>

#include "model/family.hpp"

namespace condex {

double normal_pdf(double z);
double normal_cdf(double z);

// A probability strictly between 0 and 1, with its normal quantile, which many rows can share.
struct Level {
  explicit Level(double probability);

  double p;
  double z;
};

class NormalMixture {
 public:
  struct Component {
    double weight;
    double centre;
    double width;
  };

  void add(Component component) { components_[size_++] = component; }
  std::span<Component> components() { return std::span(components_).first(size_); }
  std::span<const Component> components() const { return std::span(components_).first(size_); }

  // The weighted sum of `value(component)`.
  double average(const auto& value) const {
    double sum = 0;
    for (const Component& component : components()) sum += component.weight * value(component);
    return sum;
  }

  double cdf(double x) const;
  // 1 - cdf, which keeps its precision in the upper tail.
  double survival(double x) const;
  // Finite, however far x is.
  double log_density(double x) const;
  double quantile(Level level) const;

 private:
  std::array<Component, Family::kMaxComponents + 1> components_{};
  std::size_t size_ = 0;
};

}  // namespace condex
