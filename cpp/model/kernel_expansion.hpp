// A kernel expansion: Σⱼ βⱼ k(point(row), zⱼ).
#pragma once

#include <vector>

#include "data/encoder.hpp"
#include "data/table.hpp"
#include "model/mahalanobis.hpp"
#include "simd/kernel_loops.hpp"

namespace condex {

using simd::KernelShape;

// (x · z + offset) ^ degree
struct Polynomial {
  int degree = 1;
  double offset = 0;

  bool operator==(const Polynomial&) const = default;
};

// A shape, with the parameters that a metric cannot absorb.
struct KernelFunction {
  KernelFunction(KernelShape kind, Polynomial power = {}) : shape(kind), polynomial(power) {}

  KernelShape shape;
  Polynomial polynomial;
};

struct KernelExpansion {
  Encoder encoder;
  Mahalanobis metric;
  KernelShape shape;
  // The precision in which the kernel is evaluated. Sums are float64, except in a feature map.
  Precision precision;
  std::vector<double> landmarks;     // metric.dims() coordinates for each landmark
  std::vector<double> coefficients;  // One for each landmark, output after output.
  Polynomial polynomial{};           // For that shape alone.
  // The landmarks' positions in the training table, if they are rows of it. It is not saved.
  std::vector<Index> landmark_rows{};

  KernelFunction function() const { return {shape, polynomial}; }
  Index size() const { return std::ssize(landmarks) / metric.dims(); }
  Index outputs() const { return std::ssize(coefficients) / size(); }
};

}  // namespace condex
