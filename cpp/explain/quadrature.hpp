// Gauss–Legendre quadrature on [0, 1].
#pragma once

#include <vector>

#include "base/index.hpp"

namespace condex {

struct Quadrature {
  std::vector<double> points;  // Strictly between 0 and 1.
  std::vector<double> weights;
};

// The rule with `count` points, which is exact for polynomials of degree below 2 · count.
Quadrature gauss_legendre(Index count);

}  // namespace condex
