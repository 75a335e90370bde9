#include "kernel/solver/newton.hpp"

#include "data/best_constant.hpp"
#include "kernel/solver/stochastic_newton.hpp"

namespace condex {

NewtonSolver::NewtonSolver(const Basis& basis, const Matrix& norm, const Dataset& data,
                           const Dataset& probed, const NewtonOptions& options,
                           const Executor& executor)
    : problem_{basis, norm, data, options, executor},
      rule_{problem_},
      probe_(basis, probed, data, executor),
      steps_(problem_, rule_),
      current_{Matrix::Zero(basis.size(), data.loss.outputs())} {
  problem_.precision = preferred_precision();
  if (!options.fit_intercept) return;
  std::ranges::copy(best_constant(data, executor),
                    current_.coefficients.row(basis.size() - 1).begin());
}

NewtonSolver::NewtonSolver(const NewtonSolver& other, const Dataset& data)
    : problem_{other.problem_.basis, other.problem_.norm, data, other.options(),
               other.problem_.executor},
      rule_{problem_},
      probe_(other.probe_),
      steps_(problem_, rule_),
      current_(other.current_),
      probed_scores_(other.probed_scores_) {
  problem_.data.loss = other.data().loss;
  problem_.precision = other.problem_.precision;
  rule_.start_loss = other.rule_.start_loss;
  reevaluate();
}

// A direct solve of squared error spends its time on the Gram, and a small job has none to save.
Precision NewtonSolver::preferred_precision() const {
  constexpr Index kFewValues = 1 << 17;
  // A kernel value costs as much as its products with about this many outputs' coefficients.
  constexpr Index kOutputsPerValue = 8;
  const Index values = data().total() * problem_.basis.size();
  const bool small = values * ceil_div(data().loss.outputs(), kOutputsPerValue) < kFewValues;
  const bool exact = (direct() && problem_.quadratic()) || small;
  return options().precision.value_or(exact ? Precision::float64 : Precision::float32);
}

void NewtonSolver::start(const Damping& damping) {
  // Under squared error, the loss and gradient at a constant come with the Gram, at no pass.
  const bool from_gram = problem_.quadratic() && (direct() || !options().classic);
  const HessianModel& hessian = steps_.hessian_at(current_);
  const LossSums& sums = hessian.loss_at_constant();
  current_ = from_gram ? Iterate{coefficients(), sums.loss, problem_.masked(sums.gradient),
                                 Matrix::Zero(sums.gradient.rows(), sums.gradient.cols())}
                       : problem_.evaluate(coefficients());
  rule_.start_loss = current_.loss;
  rule_.start_residual = current_.loss_gradient.stableNorm();
  if (from_gram && !direct()) {
    // The sketch's own solution is nearer than three steps of conjugate gradients would come.
    const Cholesky& factor = steps_.factorize(damping);
    Matrix rough = coefficients() - factor.solve(current_.loss_gradient, problem_.executor);
    current_ = problem_.evaluate(
        stochastic_newton(problem_, factor, std::move(rough), hessian.sketch_rows()));
  }
  probed_scores_ = probe_.scores(coefficients());
}

// After a change of rows, loss or precision. The decrease made so far carries over.
void NewtonSolver::reevaluate() {
  if (!started()) return;
  const double decrease = rule_.start_loss - current_.loss;
  current_ = problem_.evaluate(coefficients());
  rule_.start_loss = current_.loss + decrease;
  // The first rows may have had nothing to learn, and so a residual that is only rounding.
  rule_.start_residual = std::max(rule_.start_residual, current_.loss_gradient.stableNorm());
}

void NewtonSolver::switch_rows(const Dataset& data, bool alike) {
  const Objective loss = problem_.data.loss;
  problem_.data = data;
  problem_.kept.clear();
  problem_.data.loss = loss;
  problem_.total_weight = data.total_weight();
  if (direct() || !alike) {
    steps_.rebuild_hessian();
    if (preferred_precision() == Precision::float64) problem_.precision = Precision::float64;
  }
  reevaluate();
}

void NewtonSolver::switch_loss(const Objective& loss) {
  problem_.data.loss = loss;
  steps_.curvature_changed();
  reevaluate();
}

// Down the tail of an exponential, a Newton step gains only one unit of score. It shows by lowering
// J more than was predicted, and is then doubled for as long as that helps.
Iterate NewtonSolver::extended(Iterate end, const CgState& step) const {
  constexpr double kSurprise = 1.15;
  constexpr int kMaxDoublings = 3;
  const double fall = problem_.objective(current_) - problem_.objective(end);
  for (int times = 1; fall > kSurprise * step.decrease && times <= kMaxDoublings; ++times) {
    Iterate further = problem_.evaluate(coefficients() + std::exp2(times) * step.solution);
    if (!(problem_.objective(further) < problem_.objective(end))) break;
    end = std::move(further);
  }
  return end;
}

NewtonIteration NewtonSolver::take_step(const Damping& damping, bool final) {
  const CgState step = steps_.solve(current_, damping, final);
  const double negligible = rule_.negligible_decrease(problem_.objective(current_));
  const double gain = step.decrease <= 0 ? 0 : step.decrease / negligible;
  // Backtracking costs a pass each time, where a rejected step costs a factorization and many.
  constexpr int kMaxBacktracks = 6;
  const bool backtracks =
      !options().classic && !problem_.quadratic() && !(gain <= StoppingRule::kSettledGain);
  Iterate next = steps_.advance(current_, step, damping);
  double length = 1;
  for (int tries = 0; length > 0 && !damping.accepts(problem_, current_, next); ++tries) {
    length = backtracks && tries < kMaxBacktracks ? length / 3 : 0;
    if (length > 0) next = problem_.evaluate(coefficients() + length * step.solution);
  }
  if (backtracks && length == 1) next = extended(std::move(next), step);
  Matrix scores = probe_.scores(next.coefficients);
  const NewtonIteration iteration{problem_.objective(next),
                                  problem_.gradient(next).stableNorm(),
                                  probe_.move(probed_scores_, scores),
                                  damping.value(),
                                  factor().jitter(),
                                  length,
                                  step.products,
                                  gain};
  if (length > 0) {
    current_ = std::move(next);
    probed_scores_ = std::move(scores);
    if (!problem_.quadratic()) steps_.curvature_changed();
  }
  return iteration;
}

NewtonSummary NewtonSolver::minimize(double penalty, Accuracy accuracy, const Snapshot& snapshot) {
  const bool rough = accuracy == Accuracy::rough;
  const Executor reporter = rough ? problem_.executor.quiet() : problem_.executor;
  problem_.penalty = penalty;
  Damping damping(problem_, steps_.hessian_at(current_).matrix());
  if (!started()) start(damping);
  NewtonSummary summary;
  for (Index done = 0; done < options().max_iter; ++done) {
    if (reporter.progress("Newton steps", done, options().max_iter, snapshot)) {
      summary.stop_reason = StopReason::callback;
      break;
    }
    summary.history.push_back(take_step(damping, options().classic || (!rough && done > 0)));
    const double length = summary.history.back().step_length;
    const bool may_widen = problem_.precision == Precision::float32 && !options().precision;
    const bool too_coarse =
        may_widen && probe_.float32_error(coefficients(), probed_scores_) > (rough ? 5 : 1);
    if (!too_coarse && rule_.converged(current_, summary, accuracy)) {
      summary.stop_reason = StopReason::converged;
      break;
    }
    // With an exact Gram, the first step solves the problem and the second confirms it.
    if (!options().classic && (length == 0 || done > 0)) steps_.distrust_gram();
    if (too_coarse || (may_widen && length == 0 && !options().classic)) {
      problem_.precision = Precision::float64;
      reevaluate();
    } else {
      damping.update(length);
    }
  }
  reporter.progress("Newton steps", std::ssize(summary.history), std::ssize(summary.history),
                    snapshot);
  return summary;
}

}  // namespace condex
