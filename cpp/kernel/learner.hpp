// Fits a kernel model: designs the basis, chooses the penalty, and solves for the coefficients.
#pragma once

#include <optional>
#include <span>

#include "kernel/design.hpp"
#include "kernel/newton.hpp"
#include "model/model.hpp"

namespace condex {

struct KernelOptions {
  DesignOptions design;
  NewtonOptions newton;
  std::optional<double> penalty;  // Unset: choose it.
};

struct KernelFit {
  Model model;
  double penalty;
  double width;  // Of a robust loss.
  bool direct;
  double start_residual;
  NewtonSummary summary;  // Of the last solve, on all the rows.
};

// `splits` are the user's, and may be empty. A split whose training side is all of `data` holds a
// validation set.
KernelFit fit_kernel(const Dataset& data, std::span<const Split> splits, const Head& head,
                     const KernelOptions& options, const Executor& executor);

}  // namespace condex
