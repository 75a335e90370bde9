#include <Eigen/Cholesky>
#include <Eigen/Core>

#include "simd/loops/table.hpp"

namespace condex::simd {
namespace {

using In = MatrixLoops::In;
using Out = MatrixLoops::Out;
using Stride = Eigen::OuterStride<>;

Eigen::Map<const Eigen::MatrixXd, 0, Stride> map(In tile) {
  return {tile.data, tile.rows, tile.cols, Stride(tile.stride)};
}

Eigen::Map<Eigen::MatrixXd, 0, Stride> map(Out tile) {
  return {tile.data, tile.rows, tile.cols, Stride(tile.stride)};
}

void multiply_add(Out c, double alpha, In a, In b, Transposed transposed) {
  switch (transposed) {
    case Transposed::neither:
      map(c).noalias() += alpha * map(a) * map(b);
      break;
    case Transposed::left:
      map(c).noalias() += alpha * map(a).transpose() * map(b);
      break;
    case Transposed::right:
      map(c).noalias() += alpha * map(a) * map(b).transpose();
      break;
  }
}

void rank_update(Out c, double alpha, In a) {
  map(c).selfadjointView<Eigen::Lower>().rankUpdate(map(a), alpha);
}

bool cholesky(Out a) {
  auto matrix = map(a);
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> in_place(matrix);
  // Eigen's test of the pivots lets NaN through.
  return in_place.info() == Eigen::Success && matrix.diagonal().allFinite();
}

void solve(In lower, Out b, Solve which) {
  const auto matrix = map(lower);
  const auto factor = matrix.triangularView<Eigen::Lower>();
  auto sides = map(b);
  const auto from_left = [&](const auto& triangle) {
    // The blocked solver spends most of its time packing when there is one right-hand side.
    if (b.cols == 1) {
      triangle.solveInPlace(sides.col(0));
    } else {
      triangle.solveInPlace(sides);
    }
  };
  switch (which) {
    case Solve::forward:
      from_left(factor);
      break;
    case Solve::backward:
      from_left(factor.transpose());
      break;
    case Solve::from_right:
      factor.transpose().solveInPlace<Eigen::OnTheRight>(sides);
      break;
  }
}

}  // namespace

MatrixLoops matrix_loops() { return {multiply_add, rank_update, cholesky, solve}; }

}  // namespace condex::simd
