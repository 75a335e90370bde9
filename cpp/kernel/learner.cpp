#include "kernel/learner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "data/best_constant.hpp"
#include "data/splits.hpp"
#include "kernel/scaled_outputs.hpp"
#include "kernel/tuning/penalty.hpp"

namespace condex {
namespace {

constexpr Index kMostSplits = 3;

bool leaves_one_out(const Dataset& data, const Basis& basis, const NewtonOptions& options) {
  return data.loss.traits().quadratic && !options.classic && data.total() > 2 &&
         sketch_rows_per_cell(basis, data) == 0;
}

// The splits on which to choose the penalty. Empty where leave-one-out error serves, or where there
// are too few rows to hold any out.
std::vector<Split> tuning_splits(const Dataset& data, std::span<const Split> given,
                                 const Basis& basis, const NewtonOptions& options) {
  constexpr Index kEnoughHeldOut = 1500;
  constexpr Index kMostHeldOut = 30000;
  constexpr Index kFewestRows = 20;
  if (!given.empty()) {
    auto first = given.end();
    for (Index rows = 0; first != given.begin() && rows < kEnoughHeldOut;) {
      rows += (--first)->held_out.total();
    }
    return {first, given.end()};
  }
  if (leaves_one_out(data, basis, options) || data.total() < kFewestRows) return {};
  const Index folds = std::max<Index>(5, data.total() / kMostHeldOut);
  const Index count = std::min(kMostSplits, ceil_div(kEnoughHeldOut, data.total() / folds));
  return random_splits(data, folds, count, options.seed);
}

class Learner {
 public:
  Learner(const Design& design, const Dataset& data, std::span<const Split> given,
          const KernelOptions& options, const ScaledOutputs& scaled, const Executor& executor)
      : design_(design),
        data_(data),
        options_(options),
        scaled_(scaled),
        executor_(executor),
        norm_(design.basis.norm_matrix(executor)),
        splits_(options.penalty ? std::vector<Split>()
                                : tuning_splits(data, given, design.basis, options.newton)),
        random_splits_(given.empty()),
        solver_(design.basis, norm_, with_starting_width(splits_.empty() ? data : splits_[0].train),
                probed(given), options.newton, executor) {}

  KernelFit fit(const Head& head) {
    const auto guess = [&] { return options_.penalty ? *options_.penalty : guess_penalty(); };
    const double first_width = solver_.data().loss.traits().width;
    if (chooses_width()) settle_width(solver_, guess);
    const double penalty = options_.penalty ? *options_.penalty : choose_penalty();
    if (solver_.data().total() < data_.total()) solver_.switch_rows(data_, random_splits_);
    approach_narrow_loss(solver_, penalty, first_width);
    NewtonSummary summary = solver_.minimize(penalty);

    const Precision precision = options_.newton.precision.value_or(
        solver_.probe().serving_precision(solver_.coefficients(), solver_.probed_scores()));
    return {design_.basis.model(data_.rows.schema(), head, coefficients(), precision), penalty,
            solver_.direct(), solver_.start_residual(), std::move(summary)};
  }

  Matrix coefficients() const { return scaled_.restore(solver_.coefficients()); }

  Matrix scores() const { return scaled_.restore(solver_.scores(data_).transpose()).transpose(); }

 private:
  bool chooses_width() const {
    return data_.loss.traits().robust && data_.loss.traits().width == 0;
  }

  // Held-out rows if there are any, since residuals on training rows are too small.
  const Dataset& probed(std::span<const Split> given) const {
    if (!splits_.empty()) return splits_[0].held_out;
    return given.empty() || given.back().train.total() < data_.total() ? data_
                                                                       : given.back().held_out;
  }

  Dataset with_starting_width(Dataset data) const {
    if (!chooses_width()) return data;
    const Probe probe(design_.basis, data, data, executor_);
    Matrix constant = Matrix::Zero(design_.basis.size(), data.loss.outputs());
    std::ranges::copy(best_constant(data, executor_), constant.row(constant.rows() - 1).begin());
    const double scale = probe.residual_scale(probe.scores(constant));
    data.loss = data.loss.with_width(2 * data.loss.width_for(scale));
    return data;
  }

  double guess_penalty() {
    const double curvature = solver_.mean_curvature();
    return design_.noise_ratio * (curvature > 0 ? curvature : 1) /
           static_cast<double>(solver_.data().total());
  }

  double choose_penalty() {
    const double start = guess_penalty();
    if (splits_.empty()) {
      return leaves_one_out(data_, design_.basis, options_.newton)
                 ? penalty_by_leave_one_out(solver_, design_.basis, start, executor_)
                 : start;
    }
    // What carries over between sets of rows is the penalty times their number.
    double log_sum = 0;
    double total = start * static_cast<double>(solver_.data().total());
    for (const Split& split : splits_) {
      if (&split != &splits_.front()) solver_.switch_rows(split.train, random_splits_);
      const auto rows = static_cast<double>(split.train.total());
      total = rows * penalty_by_held_out_loss(solver_, split.held_out, total / rows, executor_);
      log_sum += std::log(total);
    }
    return std::exp(log_sum / static_cast<double>(splits_.size())) /
           static_cast<double>(data_.total());
  }

  const Design& design_;
  const Dataset& data_;
  const KernelOptions& options_;
  const ScaledOutputs& scaled_;
  const Executor& executor_;
  Matrix norm_;
  std::vector<Split> splits_;
  bool random_splits_;
  NewtonSolver solver_;
};

}  // namespace

std::optional<KernelFit> fit_kernel(const Dataset& data, std::span<const Split> splits,
                                    const Head& head, const KernelOptions& options,
                                    const Audition& audition, const Executor& executor) {
  // Before any pass over the rows. Encoding may add features, so the design checks again.
  require_solver_memory(data, data.rows.width(), options.design);
  ScaledOutputs scaled(data, !options.penalty, audition.shared_units);
  const Dataset rows = scaled.apply(data);
  // Of time-ordered splits, the last are most like the final fit.
  const std::vector<Split> given =
      scaled.apply(splits.last(std::min(std::ssize(splits), kMostSplits)));
  const WorkingResponse response(rows, executor);
  FeatureSpace features(rows, response, executor, splits);
  if (options.design.scale_rule == ScaleRule::learnt && options.design.standardize) {
    constexpr Index kSample = 2048;
    features.compress_heavy_tails(rows.rows.sample(kSample));
  }
  const Design design =
      design_kernel(features, rows, response, given, options.design, options.newton.seed, executor);
  if (design.unexplained > audition.hopeless) return std::nullopt;
  Learner learner(design, rows, given, options, scaled, executor);
  KernelFit fit = learner.fit(head);
  if (audition.keeps_scores) fit.scores = learner.scores();
  if (audition.keeps_equations) {
    fit.equations = normal_equations(design.basis, learner.coefficients(), data, executor);
  }
  return fit;
}

}  // namespace condex
