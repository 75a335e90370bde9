// The built-in losses: the template that applies a formula to a block of rows, and their names.

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string>

#include "base/errors.hpp"
#include "base/scratch.hpp"
#include "objective/formulas.hpp"
#include "objective/loss_function.hpp"
#include "objective/objective.hpp"
#include "simd/loops.hpp"

namespace condex {
namespace {

using namespace formulas;
using Function = std::shared_ptr<const LossFunction>;

template <class Formula>
Function function_of(Formula formula);

template <class Formula>
class Elementwise : public LossFunction {
 public:
  explicit Elementwise(Formula formula = {}) : formula_(formula) {}

  LossTraits traits() const override { return formula_.traits(); }

  void values(ScoredRows block, double* losses) const override {
    Scratch scratch;
    const double* y = target_per_score(block, scratch);
    const Formula formula = formula_;  // A copy, which the stores below cannot alias.
    if constexpr (requires { formula.wrong_logit(0, 0); }) {
      for (Index i = 0; i < block.size(); ++i)
        losses[i] = formula.wrong_logit(y[i], block.scores[i]);
      simd::loops().softplus(losses, block.size());
    } else {
      for (Index i = 0; i < block.size(); ++i) losses[i] = formula.value(y[i], block.scores[i]);
    }
  }

  void derivatives(ScoredRows block, double* gradients, double* curvatures) const override {
    Scratch scratch;
    const double* y = target_per_score(block, scratch);
    const Formula formula = formula_;
    double* means = curvatures;  // Each is read just before its place is written.
    std::copy_n(block.scores, block.size(), means);
    apply_inverse_link(traits().link, means, block.rows, block.outputs);
    for (Index i = 0; i < block.size(); ++i) {
      const Derivatives at = formula.derivatives(y[i], block.scores[i], means[i]);
      gradients[i] = at.gradient;
      curvatures[i] = at.curvature;
    }
  }

  Function with_width(double width) const override {
    if constexpr (requires { formula_.with_width(width); }) {
      return function_of(formula_.with_width(width));
    } else {
      return LossFunction::with_width(width);
    }
  }

  bool needs_positive_targets() const override {
    return requires { Formula::kPositiveTargets; };
  }

 private:
  // Class numbers become indicators where there are several outputs.
  const double* target_per_score(ScoredRows block, Scratch& scratch) const {
    if (!formula_.traits().classifies || block.outputs == 1) return block.targets;
    auto* indicators = scratch.take<double>(block.size());
    std::fill_n(indicators, block.size(), 0.0);
    for (Index i = 0; i < block.rows; ++i) {
      indicators[i * block.outputs + static_cast<Index>(block.targets[i])] = 1;
    }
    return indicators;
  }

  Formula formula_;
};

template <class Formula>
Function function_of(Formula formula) {
  return std::make_shared<Elementwise<Formula>>(formula);
}

// Its derivatives are the logistic loss's, output by output, at the softmax's probabilities.
class Softmax final : public Elementwise<Logistic> {
 public:
  LossTraits traits() const override {
    return {.link = Link::softmax, .classifies = true, .couples_outputs = true};
  }

  void values(ScoredRows block, double* losses) const override {
    Scratch scratch;
    auto* terms = scratch.take<double>(block.size());
    std::fill_n(losses, block.size(), 0.0);
    const auto own = [&](Index i) {
      return i * block.outputs + static_cast<Index>(block.targets[i]);
    };
    for (Index i = 0; i < block.rows; ++i) {
      const auto scores = Eigen::ArrayXd::Map(block.scores + i * block.outputs, block.outputs);
      Eigen::ArrayXd::Map(terms + i * block.outputs, block.outputs) = scores - scores.maxCoeff();
      losses[own(i)] = -terms[own(i)];
    }
    simd::loops().exp(terms, block.size());
    for (Index i = 0; i < block.rows; ++i, terms += block.outputs) {
      losses[own(i)] += std::log(std::accumulate(terms, terms + block.outputs, 0.0));
    }
  }
};

// Its targets are the labels' indicators themselves, rather than a class number.
struct LabelLogistic : Logistic {
  static LossTraits traits() { return {.link = Link::logit}; }
};

Function tweedie(double power) {
  if (power == 1) return function_of(Poisson{});
  return power == 2 ? function_of(Gamma{}) : function_of(Tweedie{power});
}

struct Request : LossParameters {
  Index outputs;
};

struct NamedLoss {
  std::string_view name;
  Function (*make)(Request);
};

constexpr auto kLosses = std::to_array<NamedLoss>({
    {"squared_error", [](Request) { return function_of(SquaredError{}); }},
    {"absolute_error", [](Request) { return function_of(Pinball{0.5, 2}); }},
    {"quantile", [](Request r) { return function_of(Pinball{r.quantile, 1}); }},
    {"huber", [](Request r) { return function_of(Huber{r.huber_delta}); }},
    {"poisson", [](Request) { return function_of(Poisson{}); }},
    {"gamma", [](Request) { return function_of(Gamma{}); }},
    {"tweedie", [](Request r) { return tweedie(r.tweedie_power); }},
    {"log_loss",
     [](Request r) {
       return r.outputs == 1 ? function_of(Logistic{}) : std::make_shared<Softmax>();
     }},
    {"squared_hinge", [](Request) { return function_of(SquaredHinge{}); }},
});

Objective find(std::string_view name, bool classifies, Request request) {
  std::string names;
  for (const NamedLoss& loss : kLosses) {
    Objective objective(loss.make(request), request.outputs);
    if (objective.classifies() != classifies) continue;
    if (loss.name == name) return objective;
    names += concat(names.empty() ? "'" : ", '", loss.name, "'");
  }
  fail("loss must be one of ", names, ", not '", name, "'");
}

}  // namespace

Objective Objective::regression(std::string_view name, Index outputs, LossParameters parameters) {
  return find(name, /*classifies=*/false, {parameters, outputs});
}

Objective Objective::classification(std::string_view name, Index classes) {
  return find(name, /*classifies=*/true, {{}, classes == 2 ? 1 : classes});
}

Objective Objective::several_labels(Index labels) { return {function_of(LabelLogistic{}), labels}; }

std::optional<Objective> Objective::named(std::string_view name) {
  const auto* found = std::ranges::find(kLosses, name, &NamedLoss::name);
  if (found == kLosses.end()) return std::nullopt;
  return Objective(found->make({{}, 1}), 1);
}

}  // namespace condex
