#include "objective/objective.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/errors.hpp"
#include "base/quantiles.hpp"
#include "base/scratch.hpp"
#include "objective/line_search.hpp"
#include "objective/loss_function.hpp"

namespace condex {
namespace {

class CustomLoss final : public LossFunction {
 public:
  CustomLoss(const LossTraits& base, DerivativesCallback callback)
      : traits_{.link = base.link,
                .classifies = base.classifies,
                .has_value = false,
                .blockwise = false},
        callback_(std::move(callback)) {}

  LossTraits traits() const override { return traits_; }

  void derivatives(ScoredRows block, double* gradients, double* curvatures) const override {
    const Index size = block.size();
    callback_({block.targets, block.targets + (traits_.classifies ? block.rows : size)},
              {block.scores, block.scores + size}, {gradients, gradients + size},
              {curvatures, curvatures + size});
  }

 private:
  LossTraits traits_;
  DerivativesCallback callback_;
};

}  // namespace

Objective::Objective(std::shared_ptr<const LossFunction> function, Index outputs)
    : function_(std::move(function)),
      built_in_(function_),
      traits_(function_->traits()),
      outputs_(outputs) {}

Objective Objective::with_derivatives(DerivativesCallback callback) const {
  Objective custom(std::make_shared<CustomLoss>(traits_, std::move(callback)), outputs_);
  custom.built_in_ = built_in_;
  return custom;
}

Objective Objective::built_in() const { return {built_in_, outputs_}; }

Objective Objective::with_width(double width) const {
  return {function_->with_width(width), outputs_};
}

double Objective::width_for(double residual_scale) const {
  return traits_.width_per_scale * (residual_scale > 0 ? residual_scale : 1e-9);
}

void Objective::check_targets(std::span<const double> targets) const {
  // Squares of targets, summed over rows, have to stay finite.
  constexpr double kLargest = 1e100;
  const bool positive = built_in_->needs_positive_targets();
  const bool non_negative = link() == Link::log;
  const auto classes = static_cast<double>(std::max<Index>(outputs_, 2));
  for (Index i = 0; i < std::ssize(targets); ++i) {
    const double y = targets[i];
    const auto refuse = [&](std::string_view what, std::string_view remedy) {
      fail("y contains ", what, " (", y, " in row ", i / targets_per_row(), "); ", remedy);
    };
    if (std::isnan(y)) refuse("NaN", "drop the rows that have no target");
    if (std::isinf(y)) refuse("infinity", "drop or correct those rows");
    if (std::abs(y) > kLargest) refuse("a value too large", "rescale it to below 1e100");
    if (positive && y <= 0) refuse("a value that is not positive", "the gamma loss needs y > 0");
    if (non_negative && y < 0) refuse("a negative value", "this loss needs y >= 0");
    if (classifies() && (y < 0 || y >= classes)) refuse("an unknown class", "check the labels");
  }
}

double Objective::score_for_mean(double mean) const {
  // A class can be absent from a split, or have no weight.
  constexpr double kRarest = 1e-9;
  const double share = std::clamp(mean, kRarest, 1 - kRarest);
  if (link() == Link::log && !(mean > 0)) {
    fail("y is zero in every training row; this loss needs a positive mean");
  }
  if (traits_.has_margin()) return 2 * share - 1;
  return apply_link(link(), link() == Link::logit || classifies() ? share : mean);
}

void Objective::output_values(const double* targets, const double* scores, Index rows,
                              double* losses) const {
  function_->values({targets, scores, rows, outputs_}, losses);
}

void Objective::values(const double* targets, const double* scores, Index rows,
                       double* losses) const {
  if (outputs_ == 1) return output_values(targets, scores, rows, losses);
  Scratch scratch;
  auto* each = scratch.take<double>(rows * outputs_);
  output_values(targets, scores, rows, each);
  for (Index i = 0; i < rows; ++i) {
    losses[i] = std::accumulate(each + i * outputs_, each + (i + 1) * outputs_, 0.0);
  }
}

void Objective::derivatives(const double* targets, const double* scores, Index rows,
                            double* gradients, double* curvatures) const {
  function_->derivatives({targets, scores, rows, outputs_}, gradients, curvatures);
}

std::vector<double> Objective::line_search(std::vector<std::vector<WeightedValue>> groups,
                                           const Team& team, const Executor& executor) const {
  if (!traits_.smooth) return team_quantiles(std::move(groups), traits_.quantile, team, executor);
  return newton_line_search(*function_, groups, team, executor);
}

void Objective::hessian_times(const double* targets, const double* scores, Index rows,
                              double* directions) const {
  Scratch scratch;
  const Index count = rows * outputs_;
  auto* factors = scratch.take<double>(count);
  if (traits_.couples_outputs) {
    // Only softmax does: (diag(p) - p pᵀ) v = p ⊙ (v - pᵀv)
    std::copy_n(scores, count, factors);
    apply_inverse_link(Link::softmax, factors, rows, outputs_);
    for (Index first = 0; first < count; first += outputs_) {
      double* row = directions + first;
      const double mean = std::inner_product(row, row + outputs_, factors + first, 0.0);
      for (Index c = 0; c < outputs_; ++c) row[c] -= mean;
    }
  } else {
    derivatives(targets, scores, rows, scratch.take<double>(count), factors);
  }
  for (Index i = 0; i < count; ++i) directions[i] *= factors[i];
}

}  // namespace condex
