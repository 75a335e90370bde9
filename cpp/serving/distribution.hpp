// Questions put to a model's distribution, at many rows. Each throws InputError if the model has no
// distribution, or if an argument is not valid.
#pragma once

#include <span>

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "model/model.hpp"

namespace condex {

// The rows that are asked about, with an offset for each or none.
struct Asked {
  const Model& model;
  const Rows& rows;
  const double* offsets;
  const Executor& executor;
};

// `count` values that all rows share, or that many for each row. Each gives one result for a row.
struct Arguments {
  std::span<const double> values;
  Index count;

  bool shared() const { return std::ssize(values) == count; }
  const double* of(Index row) const { return values.data() + (shared() ? 0 : row * count); }
};

void quantiles(const Asked& asked, Arguments levels, double* out);
void cdfs(const Asked& asked, Arguments values, double* out);
void log_densities(const Asked& asked, Arguments values, double* out);
// Random values of y. Each takes a uniform number in (0, 1), and the standard normal one that has
// its place among `normals`.
void draws(const Asked& asked, Arguments uniforms, std::span<const double> normals, double* out);
// Two ends for each row, calibrated on held-out rows.
void intervals(const Asked& asked, double coverage, double* out);

// Writes quadrature_nodes(model) values and weights for each row, whose sum of weight · g(value) is
// E[g(Y)].
void quadratures(const Asked& asked, double* values, double* weights);
Index quadrature_nodes(const Model& model);

}  // namespace condex
