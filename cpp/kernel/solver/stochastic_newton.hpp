// Brings the solution of a sketch nearer to that of all the rows, before exact passes take over.
//
// A pass of conjugate gradients takes one step, which divides the error by about the sketch's rows
// per cell. Half a pass in growing batches, with a step after each, divides it by the ratio of
// those rows to the sketch's. This is recursive least squares with the Hessian held at the sketch.
#pragma once

#include "kernel/solver/problem.hpp"
#include "linalg/cholesky.hpp"

namespace condex {

// `coefficients` minimize a quadratic J on a sketch of `sketch_rows` rows, and `hessian` is the
// factor of that sketch's Hessian.
Matrix stochastic_newton(const NewtonProblem& problem, const Cholesky& hessian, Matrix coefficients,
                         Index sketch_rows);

}  // namespace condex
