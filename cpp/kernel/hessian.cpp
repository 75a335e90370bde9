#include "kernel/hessian.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernel/pairwise.hpp"

namespace condex {
namespace {

constexpr Index kBlock = 16384;

Dataset part_of(const Dataset& data, Range block) {
  std::vector<Index> indices(block.size());
  std::iota(indices.begin(), indices.end(), block.begin);
  return data.select(std::move(indices));
}

}  // namespace

Index sketch_rows_per_cell(const Basis& basis, const Dataset& data) {
  const auto n = static_cast<double>(data.size());
  const auto m = static_cast<double>(basis.size());
  const double gram_per_row = kNanosecondsPerFlop * m * m;
  const double pass = n * (basis.packed<float>().nanoseconds_per_point() +
                           0.08 * m * static_cast<double>(data.loss.outputs()));
  // With r rows a cell, a solve takes about kPasses / √r passes. This r minimizes the total.
  constexpr double kPasses = 16;
  const double ideal = std::pow(kPasses * pass / (2 * m * gram_per_row), 2.0 / 3);
  const double r = std::round(std::clamp(ideal, 3.0, 16.0));
  const double sketched = r * m * gram_per_row + kPasses / std::sqrt(r) * pass;
  // The exact Gram makes each further penalty cheap, so it is preferred when it is close.
  constexpr double kPreference = 1.5;
  return n * gram_per_row < kPreference * sketched || n < 8 * m ? 0 : static_cast<Index>(r);
}

HessianModel::HessianModel(const Basis& basis, const Dataset& data, Random random,
                           const Executor& executor)
    : basis_(&basis),
      executor_(executor),
      random_(random),
      rows_per_cell_(sketch_rows_per_cell(basis, data)),
      pool_(data) {
  if (uses_all_rows()) return;
  constexpr Index kPoolRowsPerCell = 128;
  pool_ = data.select(random_.sample(data.size(), kPoolRowsPerCell * basis.size()));
  cells_.resize(basis.landmarks().cols());
  for (Index b = 0; b < pool_.rows.all().blocks(kBlock); ++b) {
    const Range block = pool_.rows.all().block(b, kBlock);
    const Matrix points =
        basis.features().points(part_of(pool_, block).rows, basis.metric(), executor);
    const Nearest nearest = nearest_landmarks(basis.landmarks(), points, executor);
    for (Index i = 0; i < block.size(); ++i)
      cells_[nearest.landmarks[i]].push_back(block.begin + i);
  }
}

Vector HessianModel::weighted_curvatures(const Matrix& coefficients) const {
  Vector weights(pool_.size());
  for (Index i = 0; i < pool_.size(); ++i) weights[i] = pool_.weight(i);
  weights /= weights.sum();
  if (pool_.loss.kind() == LossKind::squared_error) return weights;
  const Sweep sweep(*basis_, uses_all_rows() ? Precision::float64 : Precision::float32, executor_);
  Outcomes outcomes;
  for (Index b = 0; b < pool_.rows.all().blocks(kBlock); ++b) {
    const Range block = pool_.rows.all().block(b, kBlock);
    const Matrix scores = sweep.scores(part_of(pool_, block), coefficients);
    Matrix gradients(scores.rows(), scores.cols());
    Matrix curvatures(scores.rows(), scores.cols());
    pool_.read(block, outcomes);
    pool_.loss.derivatives(outcomes.targets.data(), scores.data(), block.size(), gradients.data(),
                           curvatures.data());
    weights.segment(block.begin, block.size()).array() *=
        curvatures.colwise().mean().transpose().array();
  }
  // Negligible weights would fill the Gram's products with denormals.
  return (weights.array() < 1e-30 * weights.maxCoeff()).select(0, weights);
}

// Systematic sampling in each cell, in proportion to weight, with Horvitz–Thompson weights.
Matrix HessianModel::sketch() {
  sketch_rows_.clear();
  sketch_weights_.clear();
  for (const std::vector<Index>& cell : cells_) {
    const double share = weights_(cell).sum() / static_cast<double>(rows_per_cell_);
    double credit = random_.uniform();
    for (const Index row : cell) {
      if (weights_[row] == 0) continue;
      const double chance = std::min(1.0, weights_[row] / share);
      credit += chance;
      if (credit < 1) continue;
      credit -= 1;
      sketch_rows_.push_back(row);
      sketch_weights_.push_back(weights_[row] / chance);
    }
  }
  return basis_->gram(pool_.rows.select(sketch_rows_), sketch_weights_, executor_);
}

LossSums HessianModel::sketched_loss(const Matrix& coefficients) const {
  return Sweep(*basis_, Precision::float64, executor_)
      .loss(pool_.select(sketch_rows_), coefficients, sketch_weights_);
}

bool HessianModel::update(const Matrix& coefficients, const Loss& loss, double tolerance) {
  const bool built = matrix_.size() > 0;
  if (built && loss.kind() == LossKind::squared_error) return false;
  pool_.loss = loss;
  Vector weights = weighted_curvatures(coefficients);
  if (built && (weights - weights_).lpNorm<1>() <= tolerance * weights.sum()) return false;
  weights_ = std::move(weights);
  matrix_.resize(0, 0);  // Frees the old one first.
  matrix_ = uses_all_rows()
                ? basis_->gram(pool_.rows, std::span(weights_.data(), weights_.size()), executor_)
                : sketch();
  return true;
}

}  // namespace condex
