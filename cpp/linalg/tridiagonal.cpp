// The symmetric QR algorithm (Golub and Van Loan, section 8.3). Unlike Eigen's solver it can be
// interrupted, and it keeps its rotations, so that it pays only for the eigenvectors that are
// wanted.

#include <Eigen/Householder>
#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <ranges>
#include <vector>

#include "base/errors.hpp"
#include "linalg/eigenpairs.hpp"

namespace condex {
namespace {

struct Tridiagonal {
  Vector diagonal;
  Vector beside;
  // Reflection i is I - strengths[i] · v vᵀ, with v left below the diagonal in column i.
  Vector strengths;
};

// Of coordinates `first` and `first + 1`.
struct Rotation {
  Index first;
  double cos;
  double sin;
};

Tridiagonal reduce(Matrix& a, const Executor& executor) {
  const Index size = a.rows();
  Tridiagonal t{{}, Vector(size - 1), Vector(size - 1)};
  for (Index i = 0; i + 1 < size; ++i) {
    executor.poll();
    const Index rest = size - i - 1;
    auto v = a.col(i).tail(rest);
    v.makeHouseholderInPlace(t.strengths[i], t.beside[i]);
    v[0] = 1;
    auto trailing = a.bottomRightCorner(rest, rest).selfadjointView<Eigen::Lower>();
    Vector w = trailing * v;
    w *= t.strengths[i];
    w -= (t.strengths[i] / 2 * w.dot(v)) * v;
    trailing.rankUpdate(v, w, -1);
  }
  t.diagonal = a.diagonal();
  return t;
}

// One implicit QR step with Wilkinson's shift, on rows `first` to `last` inclusive.
void chase_bulge(Tridiagonal& t, Index first, Index last, std::deque<Rotation>& rotations) {
  Vector& d = t.diagonal;
  Vector& e = t.beside;
  const double half = (d[last - 1] - d[last]) / 2;
  const double corner = e[last - 1];
  const double shift =
      d[last] - corner * corner / (half + std::copysign(std::hypot(half, corner), half));
  double x = d[first] - shift;
  double bulge = e[first];
  for (Index k = first; k < last; ++k) {
    const double length = std::hypot(x, bulge);
    const double c = length > 0 ? x / length : 1;
    const double s = length > 0 ? bulge / length : 0;
    if (k > first) e[k - 1] = length;
    const double moved = s * (s * (d[k + 1] - d[k]) + 2 * c * e[k]);
    x = e[k] = c * s * (d[k + 1] - d[k]) + (c * c - s * s) * e[k];
    d[k] += moved;
    d[k + 1] -= moved;
    if (k + 1 < last) {
      bulge = s * e[k + 1];
      e[k + 1] *= c;
    }
    rotations.push_back({k, c, s});
  }
}

std::deque<Rotation> diagonalize(Tridiagonal& t, const Executor& executor) {
  const double negligible =
      std::numeric_limits<double>::epsilon() * std::max(1.0, t.diagonal.cwiseAbs().maxCoeff());
  std::deque<Rotation> rotations;
  for (Index last = t.beside.size(); last > 0;) {
    executor.poll();
    Index first = last;
    while (first > 0 && std::abs(t.beside[first - 1]) > negligible) --first;
    if (first > 0) t.beside[first - 1] = 0;
    if (first == last) {
      --last;
    } else {
      chase_bulge(t, first, last, rotations);
    }
  }
  return rotations;
}

}  // namespace

Eigenpairs dense_eigenpairs(Matrix a, Index count, const Executor& executor) {
  const Index size = a.rows();
  a.triangularView<Eigen::StrictlyUpper>().setZero();
  if (!a.allFinite()) fail("the kernel's values overflow; rescale X");
  const double scale = std::max(a.cwiseAbs().maxCoeff(), std::numeric_limits<double>::min());
  a /= scale;
  Tridiagonal t = reduce(a, executor);
  const std::deque<Rotation> rotations = diagonalize(t, executor);
  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index i) { return t.diagonal[i]; });
  order.resize(count);

  // Takes strips of unit vectors back through the rotations and then the reflections.
  constexpr int kStrip = 8;
  using Lanes = Eigen::Matrix<double, kStrip, 1>;
  Eigenpairs pairs{scale * t.diagonal(order), Matrix(size, count)};
  executor.sized_for(static_cast<double>(a.size() * count))
      .for_blocks({0, count}, kStrip, [&](Range wanted, int) {
        std::vector<Lanes> strip(size, Lanes::Zero());
        for (Index j = 0; j < wanted.size(); ++j) strip[order[wanted.begin + j]][j] = 1;
        for (const auto& [k, c, s] : std::views::reverse(rotations)) {
          const Lanes upper = strip[k];
          strip[k] = c * upper - s * strip[k + 1];
          strip[k + 1] = s * upper + c * strip[k + 1];
        }
        for (Index i = size - 2; i >= 0; --i) {
          Lanes along = Lanes::Zero();
          for (Index k = i + 1; k < size; ++k) along += a(k, i) * strip[k];
          along *= t.strengths[i];
          for (Index k = i + 1; k < size; ++k) strip[k] -= a(k, i) * along;
        }
        for (Index j = 0; j < wanted.size(); ++j) {
          for (Index k = 0; k < size; ++k) pairs.vectors(k, wanted.begin + j) = strip[k][j];
        }
      });
  return pairs;
}

}  // namespace condex
