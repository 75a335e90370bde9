// Where rows lie among a kernel term's landmarks. All distances are in length scales.
#pragma once

#include <vector>

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "model/model.hpp"

namespace condex {

struct KernelGeometry {
  // From each row to the nearest landmark.
  std::vector<double> distances;
  // From each landmark to the nearest one elsewhere, or infinity if there is none.
  std::vector<double> spacings;
  // For each column, the standard deviation of the rows' points if it alone varied.
  std::vector<double> spreads;
};

// One for each of the model's kernel terms. There must be at least one row.
std::vector<KernelGeometry> kernel_geometry(const Model& model, const Rows& rows,
                                            const Executor& executor);

}  // namespace condex
