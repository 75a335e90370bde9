// Finds where a model has no data to go by: gaps in its columns, and all beyond their ends.
//
// There a forest or a clamped kernel repeats the nearest value that it knows, while the truth moves
// on. So the error grows about as fast as the fitted function moves where there are rows, until it
// is as large as the column's whole effect. This holds for any kind of term.
#pragma once

#include <optional>
#include <vector>

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "model/distribution.hpp"

namespace condex {

// For a model with one output, and its training rows under its schema. It leaves out the `time`
// column, and what is derived from it. The holes of one column are adjacent.
std::vector<Hole> find_holes(const Model& model, const Rows& rows, std::optional<Index> time,
                             const Executor& executor);

}  // namespace condex
