// When a Newton solve has converged. Its tolerances are relative to where the solve started.
#pragma once

#include "kernel/solver/problem.hpp"

namespace condex {

struct NewtonIteration {
  double objective;  // J and ‖∇J‖₂ at the point that the step proposed.
  double residual;
  double prediction_change;
  double damping;
  double jitter;
  double step_length;  // The share of the step that was kept: zero if it was rejected.
  int products;        // With the Hessian.
  double gain;         // The predicted decrease of J, as a multiple of a negligible one.
};

enum class StopReason : std::uint8_t { converged, max_iter, callback };

struct NewtonSummary {
  std::vector<NewtonIteration> history;
  StopReason stop_reason = StopReason::max_iter;
};

// A rough solve is near enough to the minimum to judge a penalty by, in about half the passes.
enum class Accuracy : std::uint8_t { rough, full };

struct StoppingRule {
  // A step with no more NewtonIteration::gain than this leaves nothing worth another.
  static constexpr double kSettledGain = 10;

  const NewtonProblem& problem;
  double start_loss = 0;
  double start_residual = 0;

  double max_residual() const { return problem.options.tol * start_residual; }

  // `tol` of what is left of J or of what was gained, whichever is less. The second matters when an
  // outlier keeps J large.
  double negligible_decrease(double objective) const {
    const double gained = std::abs(start_loss - objective);
    return std::max(problem.options.tol * std::clamp(objective, 1e-6 * gained, gained),
                    0.01 * kObjectiveRounding * objective);
  }

  bool converged(const Iterate& at, const NewtonSummary& summary, Accuracy accuracy) const {
    const NewtonIteration& step = summary.history.back();
    // With nothing left to learn, the residual is itself rounding error and cannot fall.
    const auto moved = [](const NewtonIteration& each) { return each.prediction_change > 0; };
    if (std::ranges::none_of(summary.history, moved)) return true;
    const bool within_tolerances = problem.gradient(at).stableNorm() <= max_residual() &&
                                   step.prediction_change <= problem.options.prediction_tol;
    if (problem.options.classic) return within_tolerances;
    // Settling is worth more steps, but a fit that has met the tolerances has not failed.
    const bool last = std::ssize(summary.history) == problem.options.max_iter;
    if (within_tolerances && (step.gain <= kSettledGain || last)) return true;
    return accuracy == Accuracy::rough && step.step_length == 1 &&
           (problem.quadratic() || step.gain <= 10 * kSettledGain);
  }
};

}  // namespace condex
