// The affine map from encoded features to the points between which a kernel measures distance.
// Standardization, length scales and a learnt metric all fold into it.
#pragma once

#include <vector>

#include "base/index.hpp"

namespace condex {

// point = mixing · (scales ⊙ (features - centre))
struct Mahalanobis {
  // The most features that can be mixed.
  static constexpr Index kMaxMixed = 64;

  std::vector<double> centre;
  std::vector<double> scales;
  // dims() × features(), column by column. Empty for the identity.
  std::vector<double> mixing;

  Index features() const { return std::ssize(centre); }
  Index dims() const { return mixing.empty() ? features() : std::ssize(mixing) / features(); }

  // Makes `distance` between points the new unit.
  void set_unit(double distance) {
    for (double& scale : scales) scale /= distance;
  }

  // For `count` rows, one after another. Centring comes before narrowing to T, so that data far
  // from the origin keeps its precision.
  template <class T>
  void apply(const double* features, Index count, T* points) const;
  // One row's features as they are before mixing.
  void rescale(const double* features, double* scaled) const;

  bool operator==(const Mahalanobis&) const = default;
};

}  // namespace condex
