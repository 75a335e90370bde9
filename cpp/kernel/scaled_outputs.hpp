// Several outputs share one metric, one penalty and one test of convergence. Dividing each by its
// spread keeps the one with the largest units from deciding for all.
#pragma once

#include <list>
#include <span>

#include "data/dataset.hpp"
#include "linalg/matrix.hpp"

namespace condex {

class ScaledOutputs {
 public:
  // Scales only where the fit means the same afterwards: squared error, or a robust loss whose
  // width and penalty are both still to be chosen.
  ScaledOutputs(const Dataset& data, bool chooses_penalty);
  ScaledOutputs(const ScaledOutputs&) = delete;
  ScaledOutputs& operator=(const ScaledOutputs&) = delete;

  // A view of scaled copies, which live as long as this does.
  Dataset apply(Dataset data);

  // Coefficients, or transposed scores, for the outputs in their own units.
  Matrix restore(const Matrix& coefficients) const { return coefficients * spreads_.asDiagonal(); }

 private:
  struct Copy {
    const double* original;
    Matrix scaled;
  };

  void scale(std::span<const double>& values);

  Vector spreads_;
  std::list<Copy> copies_;
};

}  // namespace condex
