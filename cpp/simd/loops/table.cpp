#include "simd/loops/table.hpp"

#include <algorithm>
#include <array>

#include "simd/loops/packet.hpp"

namespace condex::simd {
namespace {

template <class T>
void exp_in_place(T* values, Index count) {
  using P = Packet<T>;
  const auto apply = [](T* at) {
    const P limit = P::all(kLargestExponent<T>);
    exp_times(min(max(P::load(at), P::all(0) - limit), limit), 1.0).store(at);
  };
  const Index whole = count - count % P::kSize;
  for (Index i = 0; i < whole; i += P::kSize) apply(values + i);
  if (whole == count) return;
  std::array<T, P::kSize> tail{};
  std::copy(values + whole, values + count, tail.begin());
  apply(tail.data());
  std::copy_n(tail.begin(), count - whole, values + whole);
}

template <class T>
RealLoops<T> make_real_loops() {
  return {.kernel = kernel_loops<T>(), .exp = exp_in_place<T>};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Loops* CONDEX_LOOPS() {
  static const Loops table{
      .f32 = make_real_loops<float>(),
      .f64 = make_real_loops<double>(),
      .matrix = matrix_loops(),
      .forest = forest_loops(),
      .tree = tree_loops(),
  };
  return &table;
}

}  // namespace condex::simd
