#include "objective/loss.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string>
#include <type_traits>
#include <utility>

#include "base/errors.hpp"
#include "base/scratch.hpp"
#include "objective/formulas.hpp"
#include "simd/loops.hpp"

namespace condex {
namespace {

constexpr std::array<std::pair<std::string_view, LossKind>, 7> kRegressionLosses{{
    {"squared_error", LossKind::squared_error},
    {"absolute_error", LossKind::absolute_error},
    {"quantile", LossKind::quantile},
    {"huber", LossKind::huber},
    {"poisson", LossKind::poisson},
    {"gamma", LossKind::gamma},
    {"tweedie", LossKind::tweedie},
}};

double log_sum_exp(const double* scores, Index count) {
  const double largest = *std::max_element(scores, scores + count);
  double total = 0;
  for (Index c = 0; c < count; ++c) total += std::exp(scores[c] - largest);
  return largest + std::log(total);
}

// One target for each score: class numbers become indicators where there are several outputs.
const double* target_per_score(const Loss& loss, const double* targets, Index rows,
                               Scratch& scratch) {
  const Index outputs = loss.outputs();
  if (loss.targets_per_row() == outputs) return targets;
  auto* indicators = scratch.take<double>(rows * outputs);
  std::fill_n(indicators, rows * outputs, 0.0);
  for (Index i = 0; i < rows; ++i) indicators[i * outputs + static_cast<Index>(targets[i])] = 1;
  return indicators;
}

}  // namespace

Loss Loss::regression(std::string_view name, Index outputs, LossParameters parameters) {
  std::string names;
  for (auto [known, kind] : kRegressionLosses) {
    if (kind == LossKind::tweedie && parameters.tweedie_power == 1) kind = LossKind::poisson;
    if (kind == LossKind::tweedie && parameters.tweedie_power == 2) kind = LossKind::gamma;
    if (known == name) return {kind, outputs, parameters};
    names += concat(names.empty() ? "'" : ", '", known, "'");
  }
  fail("loss must be one of ", names, ", not '", name, "'");
}

Loss Loss::classification(std::string_view name, Index classes) {
  const Index outputs = classes == 2 ? 1 : classes;
  if (name == "squared_hinge") return {LossKind::squared_hinge, outputs, {}};
  if (name != "log_loss") fail("loss must be 'log_loss' or 'squared_hinge', not '", name, "'");
  return {classes == 2 ? LossKind::logistic : LossKind::softmax, outputs, {}};
}

Link Loss::link() const {
  switch (kind_) {
    case LossKind::poisson:
    case LossKind::gamma:
    case LossKind::tweedie:
      return Link::log;
    case LossKind::logistic:
      return Link::logit;
    case LossKind::softmax:
      return Link::softmax;
    default:
      return Link::identity;
  }
}

bool Loss::robust() const {
  return kind_ == LossKind::absolute_error || kind_ == LossKind::quantile ||
         kind_ == LossKind::huber;
}

Loss Loss::with_width(double width) const {
  Loss changed = *this;
  changed.parameters_.width = width;
  return changed;
}

void Loss::check_targets(std::span<const double> targets) const {
  // Squares of targets, summed over rows, have to stay finite.
  constexpr double kLargest = 1e100;
  const bool positive = kind_ == LossKind::gamma;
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

template <class Visitor>
void Loss::with_formula(const Visitor& visit) const {
  using namespace formulas;
  switch (kind_) {
    case LossKind::squared_error:
      return visit(SquaredError{});
    case LossKind::absolute_error:
    case LossKind::quantile: {
      const Pinball exact{quantile(), kind_ == LossKind::quantile ? 1.0 : 2.0};
      return width() > 0 ? visit(SmoothedPinball{exact, width()}) : visit(exact);
    }
    case LossKind::huber:
      return visit(Huber{width()});
    case LossKind::poisson:
      return visit(Poisson{});
    case LossKind::gamma:
      return visit(Gamma{});
    case LossKind::tweedie:
      return visit(Tweedie{parameters_.tweedie_power});
    case LossKind::logistic:
    case LossKind::softmax:
      return visit(Logistic{});
    case LossKind::squared_hinge:
      return visit(SquaredHinge{});
  }
}

void Loss::values(const double* targets, const double* scores, Index rows, double* losses) const {
  if (kind_ == LossKind::softmax) {
    for (Index i = 0; i < rows; ++i) {
      const double* row = scores + i * outputs_;
      losses[i] = log_sum_exp(row, outputs_) - row[static_cast<Index>(targets[i])];
    }
    return;
  }
  Scratch scratch;
  const double* y = target_per_score(*this, targets, rows, scratch);
  const Index count = rows * outputs_;
  double* each = outputs_ == 1 ? losses : scratch.take<double>(count);
  with_formula([&]<class Formula>(const Formula& formula) {
    if constexpr (std::is_same_v<Formula, formulas::Logistic>) {
      for (Index i = 0; i < count; ++i) each[i] = formula.wrong_logit(y[i], scores[i]);
      simd::loops().softplus(each, count);
    } else {
      for (Index i = 0; i < count; ++i) each[i] = formula.value(y[i], scores[i]);
    }
  });
  for (Index i = 0; outputs_ > 1 && i < rows; ++i) {
    losses[i] = std::accumulate(each + i * outputs_, each + (i + 1) * outputs_, 0.0);
  }
}

void Loss::derivatives(const double* targets, const double* scores, Index rows, double* gradients,
                       double* curvatures) const {
  Scratch scratch;
  const Index count = rows * outputs_;
  const double* y = target_per_score(*this, targets, rows, scratch);
  double* means = curvatures;  // Each is read just before its place is written.
  std::copy_n(scores, count, means);
  apply_inverse_link(link(), means, rows, outputs_);
  with_formula([&](const auto& formula) {
    for (Index i = 0; i < count; ++i) {
      const formulas::Derivatives at = formula.derivatives(y[i], scores[i], means[i]);
      gradients[i] = at.gradient;
      curvatures[i] = at.curvature;
    }
  });
}

void Loss::hessian_times(const double* targets, const double* scores, Index rows,
                         double* directions) const {
  Scratch scratch;
  const Index count = rows * outputs_;
  auto* factors = scratch.take<double>(count);
  if (kind_ == LossKind::softmax) {
    // (diag(p) - p pᵀ) v = p ⊙ (v - pᵀv)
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
