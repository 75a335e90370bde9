// Fits a kernel model: designs the basis, chooses the penalty, and solves for the coefficients.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "kernel/solver/newton.hpp"
#include "kernel/solver/normal_equations.hpp"
#include "kernel/tuning/design.hpp"
#include "model/model.hpp"

namespace condex {

struct KernelOptions {
  DesignOptions design;
  NewtonOptions newton;
  std::optional<double> penalty;  // Unset: choose it.
};

// What a blend or a series of batches asks of the kernel learner besides a model.
struct Audition {
  bool keeps_scores = false;
  bool keeps_equations = false;
  // The outputs are in one unit, so that those which vary little should also count little.
  bool shared_units = false;
  // Give up before solving if tuning leaves more than this share of the variance unexplained.
  double hopeless = std::numeric_limits<double>::infinity();
};

struct KernelFit {
  Model model;
  double penalty;
  bool direct;
  double start_residual;
  NewtonSummary summary;  // Of the last solve, on all the rows.
  // If kept: outputs × rows, offsets included. No row's own target is in its target statistics.
  Matrix scores{};
  // If kept, and likewise.
  NormalEquations equations{};
};

// `splits` are the user's, and may be empty. A split whose training side is all of `data` holds a
// validation set. There is no result only if the audition is hopeless.
std::optional<KernelFit> fit_kernel(const Dataset& data, std::span<const Split> splits,
                                    const Head& head, const KernelOptions& options,
                                    const Audition& audition, const Executor& executor);

}  // namespace condex
