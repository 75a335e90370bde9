#include "kernel/solver/row_operator.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

namespace condex {

struct RowOperator::Tile {
  Range rows;
  const double* targets;
  const double* weights;
  const double* offsets;
  // Each input function at each row: the inputs' columns × rows.
  MatrixView values;
  // What to weight and send back through Kᵀ: responses × rows.
  double* responses;
  // Room for outputs × rows, twice.
  double* scores;
  double* spare;

  // Writes the first `outputs` functions plus the offsets, and returns `out`.
  const double* make_scores(Index outputs, double* out) const {
    Eigen::Map<Matrix>(out, outputs, rows.size()) =
        values.topRows(outputs) + Eigen::Map<const Matrix>(offsets, outputs, rows.size());
    return out;
  }
};

struct RowOperator::Pass {
  const Dataset& data;
  const Matrix& inputs;  // The functions to evaluate, as coefficients.
  Index responses;
  // Sees a tile's values, writes its responses, and returns its share of the loss.
  FunctionRef<double(const Tile&)> step;
  // Rounding coefficients to float32 shifts the function at all rows alike, an error that does not
  // average out of a sum. An exact pass carries what the rounding drops as further functions.
  bool exact_inputs = false;
};

namespace {

// Veltkamp's split into the leading 24 bits, and beside them the rest.
Matrix with_remainders(const Matrix& values) {
  const Matrix spread = values * (0x1p29 + 1);
  const Matrix leading = spread - (spread - values);
  return (Matrix(values.rows(), 2 * values.cols()) << leading, values - leading).finished();
}

// The memory for one block, and its sums.
template <class T>
struct Workspace {
  Outcomes outcomes;
  AlignedVector<T> points;
  AlignedVector<T> kernel;
  AlignedVector<T> narrowed;
  Matrix values;
  Matrix responses;
  Matrix scores;
  Matrix spare;

  double loss = 0;
  Matrix landmark_sums;
  Vector intercept_sums;

  void start_block(const PackedLandmarks<T>& landmarks, Index rows, Index inputs, Index outputs,
                   Index response_count) {
    const Index tile_points = landmarks.tile_points();
    points.resize(rows * landmarks.dims());
    kernel.resize(tile_points * landmarks.padded());
    narrowed.resize(tile_points * response_count);
    values.resize(inputs, tile_points);
    responses.resize(response_count, tile_points);
    scores.resize(outputs, tile_points);
    spare.resize(outputs, tile_points);
    loss = 0;
    landmark_sums.setZero(landmarks.padded(), response_count);
    intercept_sums.setZero(response_count);
  }

  void scatter(KernelTile<T> tile, const double* weights) {
    auto weighted = responses.leftCols(tile.points);
    for (Index i = 0; i < tile.points; ++i) weighted.col(i) *= weights[i];
    intercept_sums += weighted.rowwise().sum();
    const double scale = narrow(std::span(weighted.data(), weighted.size()), narrowed.data());
    simd::kernels<T>().scatter(tile, narrowed.data(), scale, responses.rows(),
                               landmark_sums.data());
  }
};

// Whole tiles, about a millisecond of them, and enough blocks to share out where rows are few.
template <class T>
Index block_size(const PackedLandmarks<T>& landmarks, Index rows) {
  const auto affordable = static_cast<Index>(1e6 / landmarks.nanoseconds_per_point());
  return round_up(std::clamp<Index>(std::min(affordable, rows / 16), 1, 1024),
                  landmarks.tile_points());
}

}  // namespace

template <class T>
LossSums RowOperator::run_in(const Pass& pass) const {
  const Dataset& data = pass.data;
  const Index responses = pass.responses;
  const Index functions = pass.inputs.cols();
  const Matrix inputs =
      pass.exact_inputs && sizeof(T) < sizeof(double) ? with_remainders(pass.inputs) : pass.inputs;
  const PackedLandmarks<T>& landmarks = basis_.packed<T>();
  const PackedCoefficients<T> coefficients(inputs.data(), inputs.rows(), inputs.cols(), landmarks);
  const Vector intercepts = inputs.bottomRows(1).transpose();
  const Index outputs = data.loss.outputs();
  const Executor executor =
      executor_.sized_for(landmarks.nanoseconds_per_point() * static_cast<double>(data.size()));
  LossSums total{.gradient = Matrix::Zero(inputs.rows(), responses)};
  T* kept = nullptr;
  bool known = false;
  if constexpr (std::is_same_v<T, float>) {
    constexpr Index kMaxKept = 1 << 23;
    if (kept_ != nullptr && data.size() * landmarks.padded() <= kMaxKept) {
      known = !kept_->empty();
      kept_->resize(data.size() * landmarks.padded());
      kept = kept_->data();
    }
  }

  const auto work = [&](Range block, Workspace<T>& own) {
    own.start_block(landmarks, block.size(), inputs.cols(), outputs, responses);
    data.read(block, own.outcomes);
    if (!known) basis_.features().embed(data.rows, block, basis_.metric(), own.points.data());
    for (Index b = 0; b < block.blocks(landmarks.tile_points()); ++b) {
      const Range rows = block.block(b, landmarks.tile_points());
      const Index first = rows.begin - block.begin;
      T* room = kept == nullptr ? own.kernel.data() : kept + rows.begin * landmarks.padded();
      const KernelTile<T> kernel =
          known ? KernelTile<T>{room, rows.size(), landmarks.padded()}
                : landmarks.evaluate(Profile::kernel(basis_.shape()),
                                     &own.points[first * landmarks.dims()], rows.size(), room);
      coefficients.multiply(kernel, own.values.data());
      auto values = own.values.leftCols(rows.size());
      values.colwise() += intercepts;
      if (values.rows() > functions) values.topRows(functions) += values.bottomRows(functions);
      own.loss += pass.step({.rows = rows,
                             .targets = &own.outcomes.targets[first * data.loss.targets_per_row()],
                             .weights = &own.outcomes.weights[first],
                             .offsets = &own.outcomes.offsets[first * outputs],
                             .values = values.topRows(functions),
                             .responses = own.responses.data(),
                             .scores = own.scores.data(),
                             .spare = own.spare.data()});
      if (responses > 0) own.scatter(kernel, &own.outcomes.weights[first]);
    }
  };
  executor.reduce_blocks<Workspace<T>>(
      data.rows.all(), block_size(landmarks, data.size()), work, [&](const Workspace<T>& own) {
        total.loss += own.loss;
        total.gradient.topRows(landmarks.count()) += own.landmark_sums.topRows(landmarks.count());
        total.gradient.bottomRows(1) += own.intercept_sums.transpose();
      });
  if (responses > 0 && data.team().has_others()) {
    Matrix message(total.gradient.size() + 1, 1);
    message << total.gradient.reshaped(), total.loss;
    sum_over(data.team(), message);
    total.gradient.reshaped() = message.topRows(total.gradient.size());
    total.loss = message(message.size() - 1);
  }
  return total;
}

LossSums RowOperator::run(const Pass& pass) const {
  return precision_ == Precision::float32 ? run_in<float>(pass) : run_in<double>(pass);
}

LossSums RowOperator::loss(const Dataset& data, const Matrix& coefficients) const {
  const Objective& loss = data.loss;
  constexpr Index kMaxKeptScores = 1 << 20;
  const bool keeps = !loss.traits().quadratic && data.total() * loss.outputs() <= kMaxKeptScores;
  Matrix kept(loss.outputs(), keeps ? data.size() : 0);
  const auto step = [&](const Tile& tile) {
    const double* scores =
        tile.make_scores(loss.outputs(), keeps ? &kept(0, tile.rows.begin) : tile.scores);
    loss.derivatives(tile.targets, scores, tile.rows.size(), tile.responses, tile.spare);
    loss.values(tile.targets, scores, tile.rows.size(), tile.spare);
    double sum = 0;
    for (Index i = 0; i < tile.rows.size(); ++i) sum += tile.weights[i] * tile.spare[i];
    return sum;
  };
  LossSums sums = run({data, coefficients, loss.outputs(), step, /*exact_inputs=*/true});
  sums.scores = std::move(kept);
  return sums;
}

Matrix RowOperator::hessian_times(const Dataset& data, const Matrix& coefficients,
                                  const Matrix& scores, const Matrix& direction) const {
  const Objective& loss = data.loss;
  const Index outputs = loss.outputs();
  const bool curved = !loss.traits().quadratic;
  // Scores that were too many to keep cost one more product in the tile.
  const bool needs_scores = curved && scores.size() == 0;
  Matrix inputs(direction.rows(), needs_scores ? 2 * outputs : outputs);
  inputs.leftCols(outputs) = coefficients;
  inputs.rightCols(outputs) = direction;
  const auto step = [&](const Tile& tile) {
    Eigen::Map<Matrix>(tile.responses, outputs, tile.rows.size()) = tile.values.bottomRows(outputs);
    if (curved) {
      const double* at = needs_scores ? tile.make_scores(outputs, tile.scores)
                                      : scores.col(tile.rows.begin).data();
      loss.hessian_times(tile.targets, at, tile.rows.size(), tile.responses);
    }
    return 0.0;
  };
  return run({data, inputs, outputs, step, /*exact_inputs=*/!curved}).gradient;
}

Matrix RowOperator::scores(const Dataset& data, const Matrix& coefficients) const {
  if (basis_.is_constant(coefficients)) {
    Outcomes outcomes;
    data.read(data.rows.all(), outcomes);
    return Matrix::Map(outcomes.offsets.data(), coefficients.cols(), data.size()).colwise() +
           Vector(coefficients.bottomRows(1).transpose());
  }
  Matrix result(data.loss.outputs(), data.size());
  const auto step = [&](const Tile& tile) {
    tile.make_scores(result.rows(), &result(0, tile.rows.begin));
    return 0.0;
  };
  run({data, coefficients, 0, step});
  return result;
}

}  // namespace condex
