#include "kernel/tuning/penalty.hpp"

#include <algorithm>
#include <cmath>

namespace condex {
namespace {

// Steps by a constant factor while the error falls, and ends at the vertex of the parabola through
// the best penalty and its neighbours. It starts on the strong side, where solves are easiest.
double walk(double start, FunctionRef<double(double)> error_at, const Executor& executor) {
  constexpr double kFactor = 4;
  constexpr int kMostSteps = 10;
  constexpr double kWorthwhile = 2e-4;
  int evaluations = 0;
  const auto error = [&](double penalty) {
    executor.progress("penalty", evaluations++, kMostSteps + 2);
    return error_at(penalty);
  };
  double behind = error(start * kFactor);
  double best = error(start);
  double penalty = start;
  double step = 1 / kFactor;
  if (behind < best) {
    std::swap(behind, best);
    penalty *= kFactor;
    step = kFactor;
  }
  for (int taken = 0; taken < kMostSteps; ++taken) {
    const double ahead = error(penalty * step);
    if (!(ahead < best)) {
      const double bend = ahead + behind - 2 * best;
      return bend > 0 ? penalty * std::pow(step, (behind - ahead) / (2 * bend)) : penalty;
    }
    penalty *= step;
    if (best - ahead <= kWorthwhile * best && best - ahead <= behind - best) break;
    behind = best;
    best = ahead;
  }
  return penalty;
}

}  // namespace

double penalty_by_leave_one_out(NewtonSolver& solver, const Basis& basis, double start,
                                const Executor& executor) {
  constexpr Index kMostRows = 2048;
  const Dataset& data = solver.data();
  const double total_weight = data.total_weight();
  const Dataset sample = data.sample(kMostRows);
  Outcomes outcomes;
  sample.read(sample.rows.all(), outcomes);
  const auto by_row = [&](const std::vector<double>& values) {
    return Matrix::Map(values.data(), data.loss.outputs(), sample.size());
  };
  const Matrix targets = by_row(outcomes.targets) - by_row(outcomes.offsets);
  const Matrix functions = basis.evaluate(sample.rows, executor);
  Matrix whitened = large_matrix(functions.rows(), functions.cols());
  const auto error = [&](double penalty) {
    solver.approach(penalty);
    whitened = functions;
    const Matrix residuals =
        targets -
        multiply(functions, solver.coefficients(), executor, Transposed::left).transpose();
    if (!solver.fits_intercept()) whitened.bottomRows(1).setZero();
    solver.factor().solve_triangular(whitened, simd::Solve::forward, executor);
    double sum = 0;
    for (Index i = 0; i < sample.size(); ++i) {
      const double leverage = outcomes.weights[i] / total_weight * whitened.col(i).squaredNorm();
      const double kept = std::max(1 - leverage, 1e-12);
      sum += outcomes.weights[i] * residuals.col(i).squaredNorm() / (kept * kept);
    }
    return sum;
  };
  return walk(start, error, executor);
}

double penalty_by_held_out_loss(NewtonSolver& solver, Dataset held_out, double start,
                                const Executor& executor) {
  held_out.loss = solver.data().loss;
  Vector excess;
  const auto error = [&](double penalty) {
    solver.approach(penalty);
    const Matrix scores = solver.scores(held_out);
    Outcomes outcomes;
    held_out.read(held_out.rows.all(), outcomes);
    Vector losses(held_out.size());
    held_out.loss.values(outcomes.targets.data(), scores.data(), losses.size(), losses.data());
    // An outlier's loss is huge, and would make every gain look negligible. Taking a constant off
    // it still lets the row count, in case it is only one that a strong penalty has not learnt.
    if (const LossTraits& loss = held_out.loss.traits(); loss.robust) {
      if (excess.size() == 0)
        excess = (losses.array() - 1e3 * loss.width * loss.tail_slope).max(0.0);
      losses -= excess;
    }
    return held_out.team().total(losses.dot(Vector::Map(outcomes.weights.data(), losses.size())));
  };
  return walk(start, error, executor);
}

void settle_width(NewtonSolver& solver, FunctionRef<double()> penalty) {
  constexpr int kMostRounds = 5;
  for (int round = 0; round < kMostRounds; ++round) {
    solver.approach(penalty());
    const Objective& loss = solver.data().loss;
    const double wanted = loss.width_for(solver.probe().residual_scale(solver.probed_scores()));
    const double width = std::clamp(wanted, loss.traits().width / 4, loss.traits().width);
    if (width > 0.8 * loss.traits().width) return;
    solver.switch_loss(loss.with_width(width));
  }
}

void approach_narrow_loss(NewtonSolver& solver, double penalty, double first_width) {
  const double narrow = solver.data().loss.traits().width;
  // On a loss this wide, Newton's method needs no help.
  double width = first_width / 16;
  if (width <= 2 * narrow) return;
  for (; width > 2 * narrow; width /= 4) {
    solver.switch_loss(solver.data().loss.with_width(width));
    solver.approach(penalty);
  }
  solver.switch_loss(solver.data().loss.with_width(narrow));
}

}  // namespace condex
