#include "simd/loops/table.hpp"
#include "base/platform/export.hpp"

#include <algorithm>
#include <array>

#include "simd/loops/packet.hpp"

namespace condex::simd {
namespace {

using P = Packet<double>;

template <class Function>
[[gnu::flatten]] void map_in_place(double* values, Index count, const Function& function) {
  const Index whole = count - count % P::kSize;
  for (Index i = 0; i < whole; i += P::kSize) function(P::load(values + i)).store(values + i);
  if (whole == count) return;
  std::array<double, P::kSize> tail{};
  std::copy(values + whole, values + count, tail.begin());
  function(P::load(tail.data())).store(tail.data());
  std::copy_n(tail.begin(), count - whole, values + whole);
}

[[gnu::always_inline]] inline P saturating_exp(P x) {
  constexpr double kLargest = 707;
  return exp_times(min(max(x, P::all(-kLargest)), P::all(kLargest)), 1.0);
}

void exp_in_place(double* values, Index count) {
  map_in_place(values, count, [](P x) { return saturating_exp(x); });
}

// With e = exp(-|x|) and s = e / (2 + e) ≤ 1/3, log(1 + e) = 2 (s + s³/3 + s⁵/5 + ...).
void softplus_in_place(double* values, Index count) {
  map_in_place(values, count, [](P x) {
    constexpr int kTerms = 16;
    // Below this the powers of s would be subnormal, which is slow, and they no longer count.
    const P tiny = P::all(1e-30);
    const P e = saturating_exp(min(x, P::all(0) - x));
    const P s = e / (P::all(2) + e);
    const P square = max(s, tiny) * max(s, tiny);
    const P fourth = square * square;
    P even = P::all(0);
    P odd = P::all(0);
#pragma GCC unroll 8
    for (int k = kTerms - 2; k >= 0; k -= 2) {
      even = multiply_add(even, fourth, P::all(2.0 / (2 * k + 1)));
      odd = multiply_add(odd, fourth, P::all(2.0 / (2 * k + 3)));
    }
    return multiply_add(multiply_add(odd, square, even), s, max(x, P::all(0)));
  });
}

// 0 · x is zero for a finite x, and NaN for any other.
[[gnu::flatten]] bool all_finite(const double* values, Index count) {
  P wide = P::all(0);
  double rest = 0;
  Index i = 0;
  for (; i + 2 * P::kSize <= count; i += 2 * P::kSize) {
    wide = wide +
           multiply_add(P::load(values + i), P::all(0), P::load(values + i + P::kSize) * P::all(0));
  }
  for (; i < count; ++i) rest += 0 * values[i];
  return wide.sum() + rest == 0;
}

}  // namespace

extern "C" [[CONDEX_EXPORT]] const Loops* CONDEX_LOOPS() {
  static const Loops table{
      .f32 = kernel_loops<float>(),
      .f64 = kernel_loops<double>(),
      .exp = exp_in_place,
      .softplus = softplus_in_place,
      .all_finite = all_finite,
      .matrix = matrix_loops(),
      .forest = forest_loops(),
      .tree = tree_loops(),
  };
  return &table;
}

}  // namespace condex::simd
