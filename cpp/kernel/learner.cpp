#include "kernel/learner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "data/best_constant.hpp"
#include "kernel/scaled_outputs.hpp"
#include "kernel/tuning/penalty.hpp"

namespace condex {
namespace {

bool leaves_one_out(const Dataset& data, const Basis& basis, const NewtonOptions& options) {
  const LossTraits& loss = data.loss.traits();
  // One Hessian must describe all outputs, and change little when a row is left out.
  // With more coefficients than rows, classes can separate, and a row then has far more leverage
  // than their shared Hessian shows.
  const bool shared = loss.couples_outputs && data.total() >= basis.size() * data.loss.outputs();
  const bool smooth = (data.loss.outputs() == 1 || shared) && !loss.robust && !loss.has_margin();
  return (loss.quadratic || smooth) && !options.classic && data.total() > 2 &&
         sketch_rows_per_cell(basis, data) == 0;
}

// The splits on which to choose the penalty; none where leave-one-out error serves.
std::span<const Split> penalty_splits(const Dataset& data, const KernelSplits& splits,
                                      const Basis& basis, const KernelOptions& options) {
  if (options.penalty || options.earlier ||
      (splits.random && leaves_one_out(data, basis, options.newton)))
    return {};
  return splits.judges;
}

// Classes can separate by luck in a few dozen rows, or where all but a few rows are of one class.
// That must not give confident scores.
double min_penalty(const Dataset& data) {
  constexpr double kFewRows = 20;
  constexpr double kRowsPerRareRow = 10;
  if (!data.loss.classifies()) return 0;
  std::vector<double> sizes(std::max<Index>(2, data.loss.outputs()));
  for (Index i = 0; i < data.size(); ++i) {
    sizes[static_cast<Index>(data.targets[data.rows.position(i)])] += 1;
  }
  data.team().sum(sizes);
  const auto rows = static_cast<double>(data.total());
  const double rare = std::max(1.0, rows - std::ranges::max(sizes));
  return std::pow(kFewRows / std::min(rows, kRowsPerRareRow * rare), 4) / rows;
}

class Learner {
 public:
  Learner(const Design& design, const Dataset& data, const KernelSplits& given,
          const KernelOptions& options, const ScaledOutputs& scaled, const Executor& executor)
      : design_(design),
        data_(data),
        options_(options),
        scaled_(scaled),
        executor_(executor),
        norm_(design.basis.norm_matrix(executor)),
        splits_(penalty_splits(data, given, design.basis, options)),
        random_splits_(given.random),
        solver_(design.basis, norm_, with_starting_width(splits_.empty() ? data : splits_[0].train),
                probed(given.judges), options.newton, executor) {}

  KernelFit fit(const Head& head) {
    const auto guess = [&] { return options_.penalty ? *options_.penalty : guess_penalty(); };
    const double first_width = solver_.data().loss.traits().width;
    if (chooses_width() && options_.earlier) {
      solver_.switch_loss(data_.loss.with_width(options_.earlier->width));
    } else if (chooses_width()) {
      settle_width(solver_, guess);
    }
    // What carries over between sets of rows is the penalty times their number.
    const double start = guess();
    const double start_on_all =
        start * static_cast<double>(solver_.data().total()) / static_cast<double>(data_.total());
    const double penalty = options_.penalty ? start : choose_penalty(start);
    if (solver_.data().total() < data_.total()) solver_.switch_rows(data_, random_splits_);
    approach_narrow_loss(solver_, penalty, first_width);
    const auto model = [&] {
      const Precision precision = options_.newton.precision.value_or(
          solver_.probe().serving_precision(solver_.coefficients(), solver_.probed_scores()));
      return design_.basis.model(data_.rows.schema(), head, coefficients(), precision);
    };
    NewtonSummary summary = solver_.minimize(
        penalty, options_.design.stands_in || options_.earlier ? Accuracy::rough : Accuracy::full,
        model);
    return {model(),
            penalty,
            solver_.direct(),
            solver_.start_residual(),
            std::move(summary),
            {design_.tuning, penalty / start_on_all, solver_.data().loss.traits().width}};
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

  double choose_penalty(double start) {
    const double lowest = min_penalty(data_);
    if (options_.earlier) return std::max(lowest, options_.earlier->penalty_factor * start);
    return lowest >= start ? lowest : std::max(lowest, search_penalty(start));
  }

  double search_penalty(double start) {
    if (!splits_.empty()) {
      return penalty_by_held_out_loss(solver_, splits_, start, data_.total(), executor_);
    }
    return leaves_one_out(data_, design_.basis, options_.newton)
               ? penalty_by_leave_one_out(solver_, design_.basis, start, executor_)
               : start;
  }

  const Design& design_;
  const Dataset& data_;
  const KernelOptions& options_;
  const ScaledOutputs& scaled_;
  const Executor& executor_;
  Matrix norm_;
  std::span<const Split> splits_;
  bool random_splits_;
  NewtonSolver solver_;
};

}  // namespace

KernelFit fit_kernel(const Dataset& data, KernelSplits splits, const Head& head,
                     const KernelOptions& options, const Executor& executor) {
  // Before any pass over the rows. Encoding may add features, so the design checks again.
  require_solver_memory(data, data.rows.width(), options.design);
  ScaledOutputs scaled(data, !options.penalty);
  const Dataset rows = scaled.apply(data);
  for (std::vector<Split>* list : {&splits.judges, &splits.teachers}) {
    for (auto& [train, held_out] : *list) {
      train = scaled.apply(train);
      held_out = scaled.apply(held_out);
    }
  }
  const WorkingResponse response(rows, executor);
  const bool learnt = options.design.scale_rule == ScaleRule::learnt;
  // Later batches may lie beyond the first one's range.
  const bool clamped = learnt && !options.newton.classic && !options.keeps_equations;
  const FeatureSpace features(
      rows, response, {.compressed = learnt && options.design.standardize, .clamped = clamped},
      executor);
  const Design design = design_kernel(features, rows, response, splits, options.design,
                                      options.earlier ? options.earlier->tuning : std::nullopt,
                                      options.newton.seed, executor);
  Learner learner(design, rows, splits, options, scaled, executor);
  KernelFit fit = learner.fit(head);
  if (options.keeps_scores) fit.scores = learner.scores();
  if (options.keeps_equations) {
    fit.equations = normal_equations(design.basis, learner.coefficients(), data, executor);
  }
  return fit;
}

}  // namespace condex
