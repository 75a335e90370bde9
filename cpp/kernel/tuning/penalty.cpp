#include "kernel/tuning/penalty.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "data/best_constant.hpp"

namespace condex {
namespace {

struct Choice {
  double penalty;
  // Of the best penalty that was tried, summed over outputs.
  BlockLosses losses;
};

// Steps by a constant factor towards the better of two neighbours, which is the stronger penalty
// unless the weaker is worthwhile. It ends near the vertex of the parabola through the best penalty
// and its neighbours. It starts on the strong side, where solves are easiest.
Choice line_search(double start, FunctionRef<BlockLosses(double)> losses_at,
                   const Executor& executor) {
  constexpr double kFactor = 4;
  constexpr int kMaxSteps = 10;
  constexpr double kNegligible = 1e-3;
  int evaluations = 0;
  const auto tried = [&](double penalty) {
    executor.progress("penalty", evaluations++, kMaxSteps + 2);
    return Choice{penalty, losses_at(penalty).rowwise().sum()};
  };
  const auto beats = [](const Choice& one, const Choice& other) {
    const double lead = improvement(other.losses, one.losses)[0];
    return one.penalty < other.penalty ? lead > kWorthwhile : !(lead < -kWorthwhile);
  };
  Choice behind = tried(start * kFactor);
  Choice best = tried(start);
  if (beats(behind, best)) std::swap(behind, best);
  const double step = best.penalty / behind.penalty;
  for (int taken = 0; taken < kMaxSteps; ++taken) {
    Choice ahead = tried(best.penalty * step);
    if (!beats(ahead, best)) {
      const double bend = (ahead.losses + behind.losses - 2 * best.losses).sum();
      const double vertex = (behind.losses - ahead.losses).sum() / (2 * bend);
      if (bend > 0) best.penalty *= std::pow(step, std::clamp(vertex, -0.5, 0.5));
      break;
    }
    behind = std::exchange(best, std::move(ahead));
    // With nothing to learn, ever stronger penalties would win by ever less.
    if ((behind.losses - best.losses).abs().sum() < kNegligible * best.losses.sum()) break;
  }
  return best;
}

// The losses on the split's held-out rows of the function that ignores X.
BlockLosses constant_losses(const NewtonSolver& solver, const Metric& metric,
                            const Dataset& held_out, const Executor& executor) {
  Outcomes outcomes;
  held_out.read(held_out.rows.all(), outcomes);
  if (solver.fits_intercept()) {
    const std::vector<double> constant = best_constant(solver.data(), executor);
    for (std::size_t i = 0; i < outcomes.offsets.size(); ++i) {
      outcomes.offsets[i] += constant[i % constant.size()];
    }
  }
  return metric(outcomes.offsets, executor).rowwise().sum();
}

// Shrinks the fit towards the constant by the James-Stein factor of its lead over it. That matters
// only on a few dozen rows, where the search can choose a weak penalty by luck.
double shrunk_penalty(const Choice& best, const BlockLosses& constant, double start) {
  constexpr double kLuckyLead = 1.5;
  constexpr double kEndless = 1e6;
  // A fit that halves the loss is no luck, even if only a few rows show it.
  if (2 * best.losses.sum() < constant.sum()) return best.penalty;
  const double lead = improvement(constant, best.losses)[0] / kLuckyLead;
  return lead > 1 ? best.penalty / (1 - 1 / (lead * lead)) : kEndless * start;
}

}  // namespace

double penalty_by_leave_one_out(NewtonSolver& solver, const Basis& basis, double start,
                                const Executor& executor) {
  // A row costs the square of the landmarks, and a rare class needs many rows to be seen at all.
  constexpr Index kMinJudged = 2048;
  constexpr Index kMaxJudged = 16384;
  constexpr Index kCost = 600'000'000;
  const Index affordable =
      std::clamp(kCost / (basis.size() * basis.size()), kMinJudged, kMaxJudged);
  const Dataset& data = solver.data();
  const double total_weight = data.total_weight();
  const Dataset sample = data.sample(affordable);
  Outcomes outcomes;
  sample.read(sample.rows.all(), outcomes);
  const Objective& loss = data.loss;
  const auto offsets = Matrix::Map(outcomes.offsets.data(), loss.outputs(), sample.size());
  const Matrix functions = basis.evaluate(sample.rows, executor);
  Matrix whitened = large_matrix(functions.rows(), functions.cols());
  const Split itself{data, sample};
  const Metric metric = held_out_metric({&itself, 1}, data.loss);
  const auto losses = [&](double penalty) {
    solver.approach(penalty);
    Matrix scores =
        offsets +
        multiply(functions, solver.coefficients(), executor, Transposed::left).transpose();
    const RowDerivatives rows(loss, outcomes.targets.data(), scores);
    whitened = functions;
    if (!solver.fits_intercept()) whitened.bottomRows(1).setZero();
    solver.current_factor().solve_triangular(whitened, simd::Solve::forward, executor);
    for (Index i = 0; i < sample.size(); ++i) {
      const double influence = outcomes.weights[i] / total_weight * whitened.col(i).squaredNorm();
      const double leverage = influence * rows.curvatures[i];
      scores.col(i) += influence / std::max(1 - leverage, 1e-12) * rows.gradients.col(i);
    }
    return metric(values_of(scores), executor);
  };
  const Choice best = line_search(start, losses, executor);
  // Leaving a row out moves the mean away from it too.
  const double inflation = std::pow(1 - 1 / static_cast<double>(data.total()), -2);
  return shrunk_penalty(best, inflation * constant_losses(solver, metric, sample, executor), start);
}

double penalty_by_held_out_loss(NewtonSolver& solver, std::span<const Split> splits, double start,
                                Index rows, const Executor& executor) {
  // The splits judge each penalty together, since a few rows alone can favour any.
  std::deque<NewtonSolver> others;
  std::vector<Metric> metrics;
  for (const Split& split : splits)
    metrics.push_back(held_out_metric({&split, 1}, solver.data().loss));
  // What carries over between sets of rows is the penalty times their number.
  const auto losses = [&](double total) {
    BlockLosses sum;
    for (std::size_t s = 0; s < splits.size(); ++s) {
      if (s > others.size()) others.emplace_back(solver, splits[s].train);
      NewtonSolver& own = s == 0 ? solver : others[s - 1];
      own.approach(total / static_cast<double>(own.data().total()));
      const Matrix scores = own.scores(splits[s].held_out);
      const BlockLosses more = metrics[s](values_of(scores), executor);
      sum = s == 0 ? more : BlockLosses(sum + more);
    }
    return sum;
  };
  const double first = start * static_cast<double>(solver.data().total());
  const Choice best = line_search(first, losses, executor);
  BlockLosses constant = 0 * best.losses;
  for (std::size_t s = 0; s < splits.size(); ++s) {
    constant +=
        constant_losses(s == 0 ? solver : others[s - 1], metrics[s], splits[s].held_out, executor);
  }
  return shrunk_penalty(best, constant, first) / static_cast<double>(rows);
}

void settle_width(NewtonSolver& solver, FunctionRef<double()> penalty) {
  constexpr int kMaxRounds = 5;
  for (int round = 0; round < kMaxRounds; ++round) {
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
  while (width > 2 * narrow) {
    solver.switch_loss(solver.data().loss.with_width(width));
    solver.approach(penalty);
    width /= 4;
  }
  solver.switch_loss(solver.data().loss.with_width(narrow));
}

}  // namespace condex
