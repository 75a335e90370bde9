#include "linear/learner.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/errors.hpp"
#include "data/best_constant.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/conjugate_gradients.hpp"

namespace condex::linear {
namespace {

constexpr int kMaxSteps = 25;
constexpr int kMaxHalvings = 30;
constexpr int kMaxProducts = 20;
// Conjugate gradients stop when this share of the decrease so far is all that remains.
constexpr double kProductTolerance = 0.01;
// A fit ends when a step gains less log likelihood than this, plus so much for each row.
constexpr double kMinGain = 0.02;
constexpr double kMinGainPerRow = 1e-4;
// Rows without noise would take a variance to infinity.
constexpr double kMaxVariance = 1e8;
constexpr Index kWidthRows = 4096;

using PerOutput = Eigen::ArrayXd;

// The inverse of each diagonal block of Gram + diag(penalties).
class BlockInverse {
 public:
  BlockInverse(Blocks gram, const Vector& penalties, const Executor& executor)
      : blocks_(std::move(gram)) {
    for_blocks(blocks_, [&](auto block, Index first) {
      block.diagonal() += penalties.segment(first, block.rows());
      if (block.size() == 1) {
        block(0, 0) = 1 / block(0, 0);
      } else {
        block = factor_penalized(block, 0, executor).inverse(executor);
      }
    });
  }

  Matrix times(const Matrix& values) const {
    Matrix result = Matrix::Zero(values.rows(), values.cols());
    for_blocks(blocks_, [&](auto block, Index first) {
      for (Index c = 0; c < values.cols(); ++c) {
        for (Index j = 0; j < block.cols(); ++j) {
          result.col(c).segment(first, block.rows()) += values(first + j, c) * block.col(j);
        }
      }
    });
    return result;
  }

  Vector diagonal(Index size) const {
    Vector result(size);
    for_blocks(blocks_, [&](auto block, Index first) {
      result.segment(first, block.rows()) = block.diagonal();
    });
    return result;
  }

 private:
  // Calls `visit(block, its first coefficient)`.
  template <class Groups, class Visitor>
  static void for_blocks(Groups& groups, const Visitor& visit) {
    Index first = 0;
    for (auto& group : groups) {
      for (Index at = 0; at < group.cols(); at += group.rows(), first += group.rows()) {
        visit(group.middleCols(at, group.rows()), first);
      }
    }
  }

  Blocks blocks_;
};

// What some coefficients say of their prior's variance.
struct Evidence {
  double squares = 0;
  double degrees_of_freedom = 0;

  void add(double square, double determined) {
    squares += square;
    degrees_of_freedom += determined;
  }
  // The geometric mean of the guess and of Schall's estimate, weighted by degrees of freedom.
  double variance(double guess) const {
    if (!(degrees_of_freedom > 0)) return guess;
    const double estimate =
        std::clamp(squares / degrees_of_freedom, 1 / kMaxVariance, kMaxVariance);
    return guess * std::pow(estimate / guess, degrees_of_freedom / (degrees_of_freedom + 1));
  }
};

// Minimizes Σᵢ wᵢ · lossᵢ + ½ Σ_c unit_c Σⱼ βⱼ_c² / varianceⱼ. An output's unit is its loss's mean
// curvature, which frees the variances of the targets' units and lets the outputs share a Gram.
class Solver {
 public:
  Solver(const Dataset& data, std::vector<Group> groups, const std::vector<Prior>& priors,
         const Executor& executor)
      : data_(data),
        priors_(priors),
        executor_(executor),
        loss_(data.loss),
        is_exact_(groups.size() == 1 && (loss_.outputs() == 1 || loss_.traits().quadratic)),
        design_(data.rows, std::move(groups), executor),
        total_weight_(data.total_weight()),
        solution_{best_constant(data, executor), Matrix::Zero(design_.size(), loss_.outputs())} {
    for (const Index prior : design_.priors()) {
      if (prior < 0 || prior >= std::ssize(priors) || !(priors[prior].variance > 0)) {
        fail("each effect needs a prior with a positive variance");
      }
    }
    penalties_ =
        Vector::NullaryExpr(design_.size(), [&](Index j) { return 1 / prior_of(j).variance; });
    data.read(data.rows.all(), outcomes_);
    scores_ = Matrix::Map(outcomes_.offsets.data(), loss_.outputs(), data.size());
    scores_.colwise() += Vector::Map(solution_.intercept.data(), loss_.outputs());
  }

  Solution run() && {
    const LossTraits traits = data_.loss.traits();
    Blocks gram;
    for (int step = 0; step < kMaxSteps; ++step) {
      executor_.poll();
      if (traits.robust && traits.width == 0) loss_ = data_.loss.with_width(width());
      differentiate();
      if (step == 0 || traits.robust) units_ = mean_curvatures();
      if (step == 0 || !traits.quadratic) gram = design_.gram(row_curvatures());
      const BlockInverse inverse(gram, penalties_, executor_);
      const PerOutput decrease = newton_step(inverse);
      const Vector determined =
          1 - penalties_.cwiseProduct(inverse.diagonal(design_.size())).array();
      const PerOutput noise = dispersion(determined);
      const double gain = (decrease / noise).mean();
      if (step > 0 && !(gain > kMinGain + kMinGainPerRow * total_weight_)) break;
      if (step + 1 < kMaxSteps) update_variances(determined, noise);
    }
    return std::move(solution_);
  }

 private:
  const Prior& prior_of(Index coefficient) const { return priors_[design_.priors()[coefficient]]; }
  Eigen::Map<const Vector> weights() const { return {outcomes_.weights.data(), data_.size()}; }

  // For each output, the weighted sum of these values over the team's rows.
  PerOutput total(const Matrix& values) const {
    Matrix sums = (values * weights().asDiagonal()).rowwise().sum();
    sum_over(data_.team(), sums);
    return sums;
  }

  // Few rows need a kink smoothed more widely (He, Pan, Tan and Zhou, 2023).
  double width() const {
    const Index outputs = loss_.outputs();
    const std::vector<double> some = data_.rows.collect(
        Random(0).sample(data_.total(), kWidthRows), outputs, [&](Index i, double* out) {
          for (Index c = 0; c < outputs; ++c) {
            out[c] = outcomes_.targets[i * outputs + c] - scores_(c, i);
          }
        });
    std::vector<WeightedValue> residuals;
    residuals.reserve(some.size());
    for (const double value : some) residuals.push_back({value, 1});
    const double scale = robust_scale(std::move(residuals));
    return std::max(data_.loss.width_for(scale), scale / std::cbrt(total_weight_));
  }

  void differentiate() {
    gradients_.resizeLike(scores_);
    curvatures_.resizeLike(scores_);
    loss_.derivatives(outcomes_.targets.data(), scores_.data(), data_.size(), gradients_.data(),
                      curvatures_.data());
  }

  // A robust loss may be straight at every row, so one row's worth of curvature is assumed.
  PerOutput mean_curvatures() const {
    const PerOutput sums = total(curvatures_);
    return (sums > 0).select(sums, 1) / total_weight_;
  }

  Vector row_curvatures() const {
    const Matrix relative = units_.inverse().matrix().asDiagonal() * curvatures_;
    return relative.colwise().mean().transpose().cwiseProduct(weights());
  }

  Matrix penalty_gradient(const Matrix& coefficients) const {
    return penalties_.asDiagonal() * coefficients * units_.matrix().asDiagonal();
  }

  double objective(const Matrix& coefficients, const Matrix& scores) const {
    Matrix losses(1, data_.size());
    loss_.values(outcomes_.targets.data(), scores.data(), data_.size(), losses.data());
    return total(losses)[0] + inner(coefficients, penalty_gradient(coefficients)) / 2;
  }

  Matrix solve(const BlockInverse& inverse, const Matrix& right_side) const {
    const auto precondition = [&](const Matrix& values) -> Matrix {
      return inverse.times(values) * units_.inverse().matrix().asDiagonal();
    };
    if (is_exact_) return precondition(right_side);
    const auto weigh = [&](Range rows, Matrix& change) {
      loss_.hessian_times(&outcomes_.targets[rows.begin * loss_.targets_per_row()],
                          scores_.col(rows.begin).data(), rows.size(), change.data());
      change *= weights().segment(rows.begin, rows.size()).asDiagonal();
    };
    const auto hessian_times = [&](const Matrix& direction) -> Matrix {
      return design_.normal_times(direction, weigh) + penalty_gradient(direction);
    };
    const auto finished = [](const CgState& state) {
      return state.products >= kMaxProducts || state.remaining < kProductTolerance * state.decrease;
    };
    return conjugate_gradients(hessian_times, precondition, right_side, finished).solution;
  }

  // Returns the decrease of the objective that the step promised.
  PerOutput newton_step(const BlockInverse& inverse) {
    Matrix& coefficients = solution_.coefficients;
    const Matrix descent = -design_.transposed_times(gradients_ * weights().asDiagonal()) -
                           penalty_gradient(coefficients);
    Matrix step = solve(inverse, descent);
    Matrix change = design_.times(step);
    PerOutput promised = descent.cwiseProduct(step).colwise().sum().transpose() / 2;
    const double before = objective(coefficients, scores_);
    for (int halving = 0; halving < kMaxHalvings; ++halving, step /= 2, change /= 2) {
      if (objective(coefficients + step, scores_ + change) <= before) {
        coefficients += step;
        scores_ += change;
        return promised;
      }
    }
    return 0 * promised;
  }

  // The loss that stands for one unit of log likelihood: under squared error, the noise's variance.
  // `determined` is each coefficient's share of a degree of freedom.
  PerOutput dispersion(const Vector& determined) {
    if (loss_.classifies()) return PerOutput::Ones(loss_.outputs());
    double degrees_of_freedom = total_weight_;
    for (Index j = 0; j < design_.size(); ++j) {
      if (!prior_of(j).learnt) degrees_of_freedom -= determined[j];
    }
    differentiate();
    const Matrix& coefficients = solution_.coefficients;
    const PerOutput penalty =
        coefficients.cwiseProduct(penalty_gradient(coefficients)).colwise().sum().transpose();
    const PerOutput squares = total(gradients_.cwiseAbs2()) / units_ + penalty;
    return (squares > 0).select(squares, 1) / std::max(degrees_of_freedom, 1.0);
  }

  // For each block, its rows' dispersion over that of all rows. Only a loss in the targets' units
  // tells noise from a difference in means.
  Vector relative_noise(const Vector& determined, const PerOutput& noise) const {
    if (loss_.link() != Link::identity || loss_.classifies()) {
      return Vector::Ones(design_.blocks().back() + 1);
    }
    const Matrix relative =
        (units_ * noise).inverse().matrix().asDiagonal() * gradients_.cwiseAbs2();
    const Vector squares =
        design_.block_sums(relative.colwise().mean().transpose().cwiseProduct(weights()));
    Vector rows = design_.block_sums(weights());
    for (Index j = 0; j < design_.size(); ++j) rows[design_.blocks()[j]] -= determined[j];
    return (squares.array() + 1) / (rows.array().max(0.0) + 1);
  }

  void update_variances(const Vector& determined, const PerOutput& noise) {
    const PerOutput precisions = units_ / noise;
    const bool by_level = std::ranges::any_of(priors_, &Prior::by_level);
    const Vector level_noise = by_level ? relative_noise(determined, noise) : Vector();
    std::vector<Evidence> all(priors_.size());
    std::map<std::pair<Index, Index>, Evidence> levels;
    const auto level_of = [&](Index j) -> Evidence& {
      return levels[{design_.blocks()[j], design_.priors()[j]}];
    };
    for (Index j = 0; j < design_.size(); ++j) {
      double square =
          (solution_.coefficients.row(j).transpose().array().square() * precisions).mean();
      if (prior_of(j).by_level) {
        square /= level_noise[design_.blocks()[j]];
        level_of(j).add(square, determined[j]);
      }
      all[design_.priors()[j]].add(square, determined[j]);
    }
    for (Index j = 0; j < design_.size(); ++j) {
      const Prior& prior = prior_of(j);
      if (!prior.learnt) continue;
      const double shared = all[design_.priors()[j]].variance(prior.variance);
      penalties_[j] = 1 / (prior.by_level ? level_of(j).variance(shared) : shared);
    }
  }

  const Dataset& data_;
  const std::vector<Prior>& priors_;
  const Executor& executor_;
  Objective loss_;
  // The Gram's one block is the Hessian, so a step needs no conjugate gradients.
  bool is_exact_;
  Design design_;
  double total_weight_;
  Solution solution_;
  Outcomes outcomes_;
  // These three are outputs × the rows that are here.
  Matrix scores_;
  Matrix gradients_;
  Matrix curvatures_;
  PerOutput units_;
  Vector penalties_;
};

}  // namespace

Solution fit(const Dataset& data, std::vector<Group> groups, const std::vector<Prior>& priors,
             const Executor& executor) {
  if (!data.loss.traits().has_value) fail("a linear model needs a built-in loss");
  return Solver(data, std::move(groups), priors, executor).run();
}

}  // namespace condex::linear
