// The slope of a model's prediction along each of its input columns.
#pragma once

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "model/model.hpp"

namespace condex {

// `out` gets outputs() slopes for each input column of each row. A classifier's are those of its
// probabilities, or of its scores if it has none. They are zero for labels and missing values, and
// wherever a number is clamped; a forest adds none. Throws InputError for a kernel that is no
// function of distance.
void gradient(const Model& model, const Rows& rows, const double* offsets, double* out,
              const Executor& executor);

}  // namespace condex
