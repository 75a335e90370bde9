// Shares a model's raw scores among its input columns: by Shapley values for forests, and by
// integrated gradients for kernel terms. A derived feature's share is divided equally among the
// inputs on which it depends.
#pragma once

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "model/model.hpp"

namespace condex {

// For each row, writes outputs() contributions for each input and then outputs() baselines, which
// include the intercept and the offset. `offsets` is as for `predict`. Throws InputError for a
// transformer.
void explain(const Model& model, const Rows& rows, const double* offsets, double* out,
             const Executor& executor);

}  // namespace condex
