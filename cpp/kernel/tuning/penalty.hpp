// Chooses the penalty, by a line search in held-out error along a warm-started path. The constant,
// which an endless penalty gives, is kept unless the search clearly beats it.
#pragma once

#include "data/splits.hpp"
#include "kernel/solver/newton.hpp"

namespace condex {

// For a direct solve: by leave-one-out loss, on a sample of the solver's rows. Each row is taken
// out by one Newton step (Rad and Maleki, 2020), which is exact for squared error.
double penalty_by_leave_one_out(NewtonSolver& solver, const Basis& basis, double start,
                                const Executor& executor);

// For anything else: for a fit on `rows` rows, by the loss on those that the splits hold out. The
// solver must be on the first split's training rows.
double penalty_by_held_out_loss(NewtonSolver& solver, std::span<const Split> splits, double start,
                                Index rows, const Executor& executor);

// Gives a robust loss that has no width one in proportion to the residuals. The residuals depend on
// the fit, so fit and width are refined in turn, which also leads Newton's method gently to a
// nearly kinked loss. `penalty()` is asked before each fit.
void settle_width(NewtonSolver& solver, FunctionRef<double()> penalty);

// After a change of rows, leads the solver back to its narrow loss through wider ones, for the same
// reason. `first_width` is the width before `settle_width`.
void approach_narrow_loss(NewtonSolver& solver, double penalty, double first_width);

}  // namespace condex
