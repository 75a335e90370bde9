#include "kernel/solver/hessian.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernel/basis/pairwise.hpp"

namespace condex {
namespace {

constexpr Index kBlock = 16384;

Dataset part_of(Dataset data, Range block) {
  data.rows = data.rows.part(block);
  return data;
}

}  // namespace

Index sketch_rows_per_cell(const Basis& basis, const Dataset& data) {
  const auto n = static_cast<double>(data.total());
  const auto m = static_cast<double>(basis.size());
  const double gram_per_row = kNanosecondsPerFlop * m * m;
  const double pass = n * (basis.packed<float>().nanoseconds_per_point() +
                           0.08 * m * static_cast<double>(data.loss.outputs()));
  // With r rows a cell, a solve takes about kPasses / √r passes. This r minimizes the total.
  constexpr double kPasses = 14;
  const double ideal = std::pow(kPasses * pass / (2 * m * gram_per_row), 2.0 / 3);
  const double r = std::round(std::clamp(ideal, 3.0, 16.0));
  const double sketched = r * m * gram_per_row + kPasses / std::sqrt(r) * pass;
  // The exact Gram makes each further penalty cheap, so it is preferred when it is close.
  constexpr double kPreference = 1.5;
  return n * gram_per_row < kPreference * sketched || n < 8 * m ? 0 : static_cast<Index>(r);
}

RowDerivatives::RowDerivatives(const Objective& loss, const double* targets, const Matrix& scores)
    : gradients(scores.rows(), scores.cols()) {
  Matrix diagonals(scores.rows(), scores.cols());
  loss.derivatives(targets, scores.data(), scores.cols(), gradients.data(), diagonals.data());
  curvatures = diagonals.colwise().mean();
  if (!loss.traits().couples_outputs) return;
  // Coupled outputs are curved most along the gradient and hardly at all in some other directions,
  // so a curvature between that one and the mean serves better than either.
  Matrix products = gradients;
  loss.hessian_times(targets, scores.data(), scores.cols(), products.data());
  for (Index i = 0; i < scores.cols(); ++i) {
    const double along = gradients.col(i).dot(products.col(i)) / gradients.col(i).squaredNorm();
    if (along > 0) curvatures[i] = std::sqrt(curvatures[i] * along);
  }
}

HessianModel::HessianModel(const NewtonProblem& problem)
    : basis_(&problem.basis),
      executor_(problem.executor),
      random_(problem.options.seed),
      rows_per_cell_(sketch_rows_per_cell(problem.basis, problem.data)),
      pool_(problem.data) {
  if (uses_all_rows()) return;
  const Basis& basis = problem.basis;
  const Dataset& data = problem.data;
  constexpr Index kPoolRowsPerCell = 128;
  pool_ = data.select(data.rows.own(random_.sample(data.total(), kPoolRowsPerCell * basis.size())));
  std::vector<double> cell_of(pool_.size());
  for (Index b = 0; b < pool_.rows.all().blocks(kBlock); ++b) {
    const Range block = pool_.rows.all().block(b, kBlock);
    const Matrix points =
        basis.features().points(pool_.rows.part(block), basis.metric(), executor_);
    const Nearest nearest = nearest_landmarks(basis.landmarks(), points, executor_);
    std::ranges::copy(nearest.landmarks, cell_of.begin() + block.begin);
  }
  cell_of = pool_.rows.whole(cell_of);
  cells_.resize(basis.landmarks().cols());
  for (Index i = 0; i < pool_.total(); ++i) cells_[static_cast<Index>(cell_of[i])].push_back(i);
}

Vector HessianModel::weighted_curvatures(const Iterate& at) const {
  Vector weights(pool_.size());
  for (Index i = 0; i < pool_.size(); ++i) weights[i] = pool_.weight(i);
  weights /= pool_.team().total(weights.sum());
  if (pool_.loss.traits().quadratic) return weights;
  const RowOperator row_operator(*basis_, uses_all_rows() ? Precision::float64 : Precision::float32,
                                 executor_);
  Outcomes outcomes;
  for (Index b = 0; b < pool_.rows.all().blocks(kBlock); ++b) {
    const Range block = pool_.rows.all().block(b, kBlock);
    const Matrix scores = uses_all_rows() && at.scores.size() > 0
                              ? at.scores.middleCols(block.begin, block.size())
                              : row_operator.scores(part_of(pool_, block), at.coefficients);
    pool_.read(block, outcomes);
    weights.segment(block.begin, block.size()).array() *=
        RowDerivatives(pool_.loss, outcomes.targets.data(), scores).curvatures.array();
  }
  // Negligible weights would fill the Gram's products with denormals.
  return (weights.array() < 1e-30 * pool_.team().total(weights.sum())).select(0, weights);
}

// Systematic sampling in each cell, in proportion to weight, with Horvitz–Thompson weights.
// Every member draws the same sketch from the whole pool, and adds its own rows' part of the Gram.
void HessianModel::sketch(const Matrix& coefficients) {
  const std::vector<double> weights = pool_.rows.whole(std::span(weights_.data(), weights_.size()));
  std::vector<double> drawn(weights.size());
  for (const std::vector<Index>& cell : cells_) {
    double share = 0;
    for (const Index row : cell) share += weights[row] / static_cast<double>(rows_per_cell_);
    double credit = random_.uniform();
    for (const Index row : cell) {
      if (weights[row] == 0) continue;
      const double chance = std::min(1.0, weights[row] / share);
      credit += chance;
      if (credit < 1) continue;
      credit -= 1;
      drawn[row] = weights[row] / chance;
    }
  }
  const Placement placement = pool_.rows.placement();
  std::vector<Index> rows;
  std::vector<double> kept;
  for (Index row = 0; row < pool_.size(); ++row) {
    const double weight = drawn[placement.number(row)];
    if (weight == 0) continue;
    rows.push_back(row);
    kept.push_back(weight);
  }
  build(pool_.select(std::move(rows)), kept, coefficients);
}

// A constant's errors are known without the kernel, so their sums come with the Gram's pass.
void HessianModel::build(const Dataset& rows, std::span<const double> weights,
                         const Matrix& coefficients) {
  const Index last = basis_->size() - 1;
  const bool constant = rows.loss.traits().quadratic && basis_->is_constant(coefficients);
  Matrix errors(constant ? coefficients.cols() : 0, rows.size());
  double loss = 0;
  for (Index i = 0; i < rows.size(); ++i) {
    for (Index c = 0; c < errors.rows(); ++c) {
      errors(c, i) = coefficients(last, c) - rows.residual(i, c);
      loss += weights[i] * errors(c, i) * errors(c, i) / 2;
    }
  }
  GramSums sums = basis_->gram(rows.rows, weights, errors, executor_);
  matrix_ = std::move(sums.gram);
  loss_at_constant_ = {constant ? rows.team().total(loss) : 0, std::move(sums.cross)};
}

bool HessianModel::update(const Iterate& at, const Objective& loss, double tolerance) {
  const bool built = matrix_.size() > 0;
  if (built && loss.traits().quadratic) return false;
  pool_.loss = loss;
  Vector weights = weighted_curvatures(at);
  if (built &&
      pool_.team().total((weights - weights_).lpNorm<1>() - tolerance * weights.sum()) <= 0) {
    return false;
  }
  weights_ = std::move(weights);
  matrix_.resize(0, 0);  // Frees the old one first.
  if (uses_all_rows()) {
    build(pool_, std::span(weights_.data(), weights_.size()), at.coefficients);
  } else {
    sketch(at.coefficients);
  }
  return true;
}

}  // namespace condex
