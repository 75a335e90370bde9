// Fits a kernel model: designs the basis, chooses the penalty, and solves for the coefficients.
#pragma once

#include <optional>

#include "kernel/solver/newton.hpp"
#include "kernel/solver/normal_equations.hpp"
#include "kernel/tuning/design.hpp"
#include "model/model.hpp"

namespace condex {

// What a fit chose. Another with the same options, on like rows of the table, can take it over.
struct KernelChoices {
  std::optional<Tuning> tuning;
  double penalty_factor;  // The penalty over the first guess at it.
  double width;           // Of a robust loss.
};

struct KernelOptions {
  DesignOptions design;
  NewtonOptions newton;
  std::optional<double> penalty;  // Unset: choose it.
  std::optional<KernelChoices> earlier;
  bool keeps_scores;
  bool keeps_equations;
};

struct KernelFit {
  Model model;
  double penalty;
  bool direct;
  double start_residual;
  NewtonSummary summary;  // Of the last solve, on all the rows.
  KernelChoices choices;
  // If kept: outputs × rows, offsets included. No row's own target is in its target statistics.
  Matrix scores{};
  // If kept, and likewise.
  NormalEquations equations{};
};

KernelFit fit_kernel(const Dataset& data, KernelSplits splits, const Head& head,
                     const KernelOptions& options, const Executor& executor);

}  // namespace condex
