#include "linalg/conjugate_gradients.hpp"

namespace condex {

CgState conjugate_gradients(LinearOperator multiply, LinearOperator precondition, const Matrix& b,
                            FunctionRef<bool(const CgState&)> finished) {
  CgState state{.solution = Matrix::Zero(b.rows(), b.cols()), .residual = b};
  Matrix direction = precondition(b);
  state.remaining = inner(b, direction) / 2;
  while (state.remaining > 0) {
    const Matrix product = multiply(direction);
    ++state.products;
    const double curvature = inner(direction, product);
    if (!(curvature > 0)) break;
    const double slope = inner(direction, state.residual);
    const double length = slope / curvature;
    state.solution += length * direction;
    state.residual -= length * product;
    state.decrease += length * slope / 2;
    const Matrix preconditioned = precondition(state.residual);
    state.remaining = inner(state.residual, preconditioned) / 2;
    if (finished(state)) break;
    // Conjugating against the actual product tolerates the rounding of float32 products.
    direction = preconditioned - (inner(preconditioned, product) / curvature) * direction;
  }
  return state;
}

}  // namespace condex
