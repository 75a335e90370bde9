// Predicts with a model, through engines that are compiled from its terms on first use.
#pragma once

#include "base/executor.hpp"
#include "serving/engine.hpp"

namespace condex {

// The engines of the model's terms, in order. The first call for a model or its copies makes them.
const Engines& compile(const Model& model);
// Does now all that a first prediction would, of the model or its distribution, so that none waits
// or allocates.
void prepare(const Model& model);

// `offsets` has outputs() values a row, or is null. `out` gets width(output) values a row.
void predict(const Model& model, const Rows& rows, const double* offsets, Output output,
             double* out, const Executor& executor);
// The same for one row's input columns, with their labels coded. It runs on the calling thread,
// with no memory but `scratch`.
void predict_row(const Model& model, const double* row, const double* offset, Output output,
                 double* out, Scratch& scratch);

// Writes the intercept plus the offsets, to which the terms add. Throws InputError for offsets that
// are not finite, or that the model needs and lacks.
void start_scores(const Model& model, const double* offsets, Index rows, double* scores);

}  // namespace condex
