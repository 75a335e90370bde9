#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>

#include "simd/loops/outer_product.hpp"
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

// Eigen's own product allocates its packing buffers at each call.
class KeptBuffers : public Eigen::internal::level3_blocking<double, double> {
 public:
  KeptBuffers(Index rows, Index cols, Index depth) {
    m_mc = rows;
    m_nc = cols;
    m_kc = depth;
    Eigen::internal::computeProductBlockingSizes<double, double>(m_kc, m_mc, m_nc, Index{1});
    const Index first = round_up(m_kc * m_mc, 8);
    m_blockA = packing_buffer(first + m_kc * m_nc);
    m_blockB = m_blockA + first;
  }
};

template <class Left, class Right>
void add_product(Out c, double alpha, const Left& a, const Right& b) {
  if (std::min({c.rows, c.cols, a.cols()}) <= 1) {
    map(c).noalias() += alpha * a * b;
    return;
  }
  constexpr int kLeft = Left::IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor;
  constexpr int kRight = Right::IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor;
  KeptBuffers buffers(c.rows, c.cols, a.cols());
  Eigen::internal::general_matrix_matrix_product<Index, double, kLeft, false, double, kRight, false,
                                                 Eigen::ColMajor, 1>::run(c.rows, c.cols, a.cols(),
                                                                          a.data(), a.outerStride(),
                                                                          b.data(), b.outerStride(),
                                                                          c.data, 1, c.stride,
                                                                          alpha, buffers, nullptr);
}

void multiply_add(Out c, double alpha, In a, In b, Transposed transposed) {
  switch (transposed) {
    case Transposed::neither:
      return add_product(c, alpha, map(a), map(b));
    case Transposed::left:
      return add_product(c, alpha, map(a).transpose(), map(b));
    case Transposed::right:
      return OuterProduct::add(c, alpha, a, b, /*lower=*/false);
  }
}

void rank_update(Out c, double alpha, In a) { OuterProduct::add(c, alpha, a, a, /*lower=*/true); }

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

MatrixLoops matrix_loops() {
  // Eigen cuts its sums to suit the CPU's caches, but a team's members must all get the same bits.
  constexpr Index kKilobyte = 1024;
  Eigen::setCpuCacheSizes(32 * kKilobyte, 512 * kKilobyte, 32 * kKilobyte * kKilobyte);
  return {multiply_add, rank_update, cholesky, solve};
}

}  // namespace condex::simd
