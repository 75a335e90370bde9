// A matrix with a point in each column crosses as an array with one in each row.
#pragma once

#include "bindings/bindings.hpp"
#include "linalg/matrix.hpp"

namespace condex::bindings {

inline Matrix to_matrix(const Array<double>& array) {
  if (array.ndim() != 2) fail("expected an array with two axes");
  return Eigen::Map<const Matrix>(array.data(), array.shape(1), array.shape(0));
}

inline py::array from_matrix(const Matrix& matrix) {
  return Array<double>({matrix.cols(), matrix.rows()}, matrix.data());
}

inline py::array from_vector(const Vector& vector) {
  return Array<double>(vector.size(), vector.data());
}

}  // namespace condex::bindings
