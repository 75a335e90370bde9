#include "kernel/solver/newton.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/best_constant.hpp"

namespace condex {
namespace {

// The share of J within which two values of it cannot be told apart.
constexpr double kRounding = 1e-13;

}  // namespace

NewtonSolver::NewtonSolver(const Basis& basis, const Matrix& norm, const Dataset& data,
                           const Dataset& probed, const NewtonOptions& options,
                           const Executor& executor)
    : basis_(&basis),
      norm_(&norm),
      data_(data),
      total_weight_(data.total_weight()),
      options_(options),
      executor_(executor),
      probe_(basis, probed, data, executor),
      hessian_(basis, data, Random(options.seed), executor),
      precision_(preferred_precision()) {
  current_.coefficients = Matrix::Zero(basis.size(), data.loss.outputs());
  if (options.fit_intercept) {
    std::ranges::copy(best_constant(data, executor),
                      current_.coefficients.row(basis.size() - 1).begin());
  }
}

void NewtonSolver::start(double penalty, const Damping& damping) {
  if (quadratic() && !direct() && !damping.classic()) {
    // The sketch's own solution costs no pass, and is nearer than three steps of CG would come.
    const LossSums& sketched = hessian_.loss_at_constant();
    const Matrix gradient = masked(sketched.gradient);
    start_residual_ = gradient.stableNorm();
    start_loss_ = sketched.loss;
    update_factor(penalty, damping);
    current_ = evaluate(current_.coefficients - factor_.solve(gradient, executor_));
  } else {
    if (quadratic() && direct()) {
      current_.loss = hessian_.loss_at_constant().loss;
      current_.loss_gradient = masked(hessian_.loss_at_constant().gradient);
      current_.norm_gradient.setZero(basis_->size(), data_.loss.outputs());
    } else {
      current_ = evaluate(std::move(current_.coefficients));
    }
    start_residual_ = current_.loss_gradient.stableNorm();
    start_loss_ = current_.loss;
  }
  probed_scores_ = probe_.scores(current_.coefficients);
}

// A direct solve of squared error spends its time on the Gram, and a small job has none to save.
Precision NewtonSolver::preferred_precision() const {
  constexpr Index kFewValues = 1 << 20;
  const bool exact = (direct() && quadratic()) || data_.total() * basis_->size() < kFewValues;
  return options_.precision.value_or(exact ? Precision::float64 : Precision::float32);
}

Matrix NewtonSolver::masked(Matrix gradient) const {
  if (!options_.fit_intercept) gradient.bottomRows(1).setZero();
  return gradient;
}

NewtonSolver::Point NewtonSolver::evaluate(Matrix coefficients) const {
  const LossSums sums = sweep().loss(data_, coefficients);
  Matrix norm_gradient = multiply(*norm_, coefficients, executor_, Transposed::left);
  return {std::move(coefficients), sums.loss / total_weight_, masked(sums.gradient / total_weight_),
          std::move(norm_gradient)};
}

// Where J is quadratic, the residual of CG tells the new gradient without another pass.
NewtonSolver::Point NewtonSolver::extrapolate(const CgState& step, double penalty,
                                              const Damping& damping) const {
  const Matrix& move = step.solution;
  const Matrix change = -current_.gradient(penalty) - step.residual -
                        masked(regularizer_times(move, penalty, damping));
  Matrix coefficients = current_.coefficients + move;
  Matrix norm_gradient = multiply(*norm_, coefficients, executor_, Transposed::left);
  return {std::move(coefficients), current_.loss + inner(move, current_.loss_gradient + change / 2),
          current_.loss_gradient + change, std::move(norm_gradient)};
}

// After a change of rows, loss or precision. The decrease made so far carries over.
void NewtonSolver::reevaluate() {
  if (!started()) return;
  const double decrease = start_loss_ - current_.loss;
  current_ = evaluate(std::move(current_.coefficients));
  start_loss_ = current_.loss + decrease;
  // The first rows may have had nothing to learn, and so a residual that is only rounding.
  start_residual_ = std::max(start_residual_, current_.loss_gradient.stableNorm());
}

void NewtonSolver::switch_rows(const Dataset& data, bool alike) {
  const Objective loss = data_.loss;
  data_ = data;
  data_.loss = loss;
  total_weight_ = data.total_weight();
  if (direct() || !alike) {
    hessian_ = HessianModel(*basis_, data_, Random(options_.seed), executor_);
    hessian_is_current_ = false;
    if (preferred_precision() == Precision::float64) precision_ = Precision::float64;
  }
  reevaluate();
}

void NewtonSolver::switch_loss(const Objective& loss) {
  data_.loss = loss;
  hessian_is_current_ = false;
  reevaluate();
}

double NewtonSolver::mean_curvature() {
  update_hessian();
  return hessian_.mean_curvature();
}

void NewtonSolver::update_hessian() {
  if (hessian_is_current_) return;
  // A preconditioner a little out of date costs a few passes; a new one costs a Gram.
  constexpr double kTolerableChange = 0.5;
  const double tolerance = options_.damping == DampingRule::classic ? 0 : kTolerableChange;
  if (hessian_.update(current_.coefficients, data_.loss, tolerance)) factored_penalty_.reset();
  hessian_is_current_ = true;
}

void NewtonSolver::update_factor(double penalty, const Damping& damping) {
  const double of_norm = penalty + (damping.classic() ? 0 : damping.value());
  // Only a direct solve of squared error has anything to gain from the very latest penalty.
  const double slack = direct() && quadratic() ? 1e-5 : 0.5;
  if (!damping.classic() && factored_penalty_ &&
      std::abs(of_norm - *factored_penalty_) <= slack * std::min(of_norm, *factored_penalty_)) {
    return;
  }
  const Index last = basis_->size() - 1;
  const auto assemble = [&](Matrix& system) {
    if (system.rows() != last + 1) system = large_matrix(last + 1, last + 1);
    executor_.sized_for(static_cast<double>(system.size()))
        .for_blocks({0, last + 1}, 64, [&](Range cols, int) {
          const auto part = [&](auto& matrix) {
            return matrix.block(cols.begin, cols.begin, last + 1 - cols.begin, cols.size());
          };
          part(system) = part(hessian_.matrix()) + of_norm * part(*norm_);
        });
    system.diagonal().tail(damping.classic() ? last + 1 : 1).array() += damping.value();
    if (!options_.fit_intercept) system.bottomLeftCorner(1, last).setZero();
  };
  factor_.factor(assemble, executor_);
  factored_penalty_ = of_norm;
}

// (penalty · K_mm + μD) · direction
Matrix NewtonSolver::regularizer_times(const Matrix& direction, double penalty,
                                       const Damping& damping) const {
  const double of_norm = penalty + (damping.classic() ? 0 : damping.value());
  Matrix product = of_norm * multiply(*norm_, direction, executor_, Transposed::left);
  const Index damped = damping.classic() ? direction.rows() : 1;
  product.bottomRows(damped) += damping.value() * direction.bottomRows(damped);
  return product;
}

// (H + μD) · direction
Matrix NewtonSolver::system_times(const Matrix& direction, double penalty,
                                  const Damping& damping) const {
  const Matrix product =
      direct() && quadratic() && trusts_gram_
          ? multiply(hessian_.matrix(), direction, executor_, Transposed::left)
          : sweep().hessian_times(data_, current_.coefficients, direction) / total_weight_;
  return masked(product + regularizer_times(direction, penalty, damping));
}

// A change of J too small to chase: `tol` of what is left or of what was gained, whichever is less.
// The gain is the one to go by when an outlier keeps J large.
double NewtonSolver::negligible_decrease(double objective) const {
  const double gained = std::abs(start_loss_ - objective);
  return std::max(options_.tol * std::clamp(objective, 1e-6 * gained, gained),
                  0.01 * kRounding * objective);
}

// Moves the intercept so that the residuals' mean is zero. All kernel bumps overlap the constant,
// so that mean makes up most of the gradient's norm, and the sketch tells its effect without a
// pass.
CgState NewtonSolver::recentred(CgState step) const {
  const bool classic = options_.damping == DampingRule::classic;
  if (!quadratic() || direct() || classic || !options_.fit_intercept) return step;
  const Matrix shift = step.residual.bottomRows(1);
  const Vector means = hessian_.matrix().rightCols(1) / hessian_.mean_curvature();
  step.solution.bottomRows(1) += shift;
  for (Index c = 0; c < shift.cols(); ++c) step.residual.col(c) -= shift(c) * means;
  return step;
}

// A step that cannot be the `final` one leaves a little for the step that must follow it anyway.
CgState NewtonSolver::solve_step(double penalty, const Damping& damping, bool final) {
  constexpr int kMostProducts = 40;
  // Far from the minimum, the quadratic model of another loss is not worth solving well.
  const double forcing = quadratic() || damping.classic() ? 0 : 0.01;
  update_hessian();
  update_factor(penalty, damping);
  const double objective = current_.objective(penalty);
  CgState step = conjugate_gradients(
      [&](const Matrix& direction) { return system_times(direction, penalty, damping); },
      [&](const Matrix& residual) { return factor_.solve(residual, executor_); },
      -current_.gradient(penalty),
      [&](const CgState& state) {
        const double negligible = negligible_decrease(objective - state.decrease);
        const bool small_residual =
            recentred(state).residual.norm() <= 0.9 * options_.tol * start_residual_;
        const bool solved = final ? state.remaining <= negligible && small_residual
                                  : state.remaining <= 2 * negligible;
        const bool trusted = !direct() || state.products >= factor_.products_to_trust();
        const bool enough =
            state.remaining <= forcing * state.decrease && state.decrease > 10 * negligible;
        return state.products >= kMostProducts || (trusted && (solved || enough));
      });
  return recentred(std::move(step));
}

NewtonSolver::Trial NewtonSolver::try_step(const CgState& step, double penalty,
                                           const Damping& damping, bool may_shorten) const {
  // Comparisons with NaN are false, so an overflowing step does not help.
  const auto helps = [&](const Point& point) {
    const bool flatter = point.gradient(penalty).norm() < current_.gradient(penalty).norm();
    if (damping.classic()) return flatter;
    // Near the minimum J's fall is lost in rounding, while the gradient's still shows.
    const double before = current_.objective(penalty);
    return point.objective(penalty) < before + (flatter ? kRounding * std::abs(before) : 0);
  };
  // Shortening a step costs one pass, where discarding it costs a factorization and many.
  constexpr int kMostShortenings = 6;
  // The exact Gram foretells J to within this. Where that matters, a pass refines the solution.
  const double rounding = 1e-16 * hessian_.matrix().trace() * step.solution.squaredNorm();
  const bool foreseen =
      !direct() ||
      (!damping.classic() && factor_.jitter() == 0 &&
       rounding < 1e-4 * negligible_decrease(current_.objective(penalty) - step.decrease));
  Trial trial{quadratic() && foreseen ? extrapolate(step, penalty, damping)
                                      : evaluate(current_.coefficients + step.solution),
              1};
  for (int shortenings = 0; !helps(trial.point); ++shortenings) {
    if (!may_shorten || shortenings == kMostShortenings) return {std::move(trial.point), 0};
    trial.length /= 3;
    trial.point = evaluate(current_.coefficients + trial.length * step.solution);
  }
  return trial;
}

NewtonSummary NewtonSolver::run(double penalty, bool rough) {
  update_hessian();
  Damping damping(options_.damping, hessian_.matrix(), penalty, quadratic());
  if (!started()) start(penalty, damping);
  const Executor reporter = rough ? executor_.quiet() : executor_;
  NewtonSummary summary;
  while (std::ssize(summary.history) < options_.max_iter) {
    reporter.progress("Newton steps", std::ssize(summary.history), options_.max_iter);
    const bool final = damping.classic() || !(rough || summary.history.empty());
    const CgState step = solve_step(penalty, damping, final);
    const double negligible = negligible_decrease(current_.objective(penalty));
    const bool settled = step.decrease <= 10 * negligible;
    Trial trial = try_step(step, penalty, damping, !damping.classic() && !quadratic() && !settled);
    Matrix scores = probe_.scores(trial.point.coefficients);
    const double move = probe_.move(probed_scores_, scores);
    summary.history.push_back({trial.point.objective(penalty),
                               trial.point.gradient(penalty).stableNorm(), move, damping.value(),
                               factor_.jitter(), trial.length, step.products});
    const bool accepted = trial.length > 0;
    if (accepted) {
      current_ = std::move(trial.point);
      probed_scores_ = std::move(scores);
      hessian_is_current_ = quadratic();
    }

    const bool may_widen = precision_ == Precision::float32 && !options_.precision;
    const bool too_coarse =
        may_widen && probe_.float32_error(current_.coefficients, probed_scores_) > (rough ? 5 : 1);
    const bool both_tests =
        current_.gradient(penalty).stableNorm() <= options_.tol * start_residual_ &&
        move <= options_.prediction_tol;
    // With nothing to learn, the first residual is itself rounding error and cannot fall.
    has_moved_ = has_moved_ || move > 0;
    const bool near = trial.length == 1 && (quadratic() || step.decrease <= 100 * negligible);
    // Settling is worth more steps, but a fit that has met the tolerances has not failed.
    const bool last = std::ssize(summary.history) == options_.max_iter;
    const bool done =
        damping.classic() ? both_tests : (both_tests && (settled || last)) || (rough && near);
    if (!too_coarse && (done || !has_moved_)) {
      summary.stop_reason = StopReason::converged;
      break;
    }
    // With an exact Gram, the first step solves the problem and the second confirms it.
    if (!damping.classic() && (!accepted || summary.history.size() > 1)) trusts_gram_ = false;
    if (too_coarse || (may_widen && !accepted && !damping.classic())) {
      precision_ = Precision::float64;
      reevaluate();
    } else if (trial.length == 1) {
      damping.relax();
    } else {
      damping.stiffen();
    }
  }
  const Index iterations = std::ssize(summary.history);
  reporter.progress("Newton steps", iterations, iterations);
  return summary;
}

}  // namespace condex
