// One vector register of the instruction set being compiled, with operators, on Eigen's packets.
#pragma once

#include <Eigen/Core>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "base/index.hpp"

namespace condex::simd {

namespace ei = Eigen::internal;

// Calls `step(0)`, ..., `step(kCount - 1)` with no loop left.
template <int kCount, class Step>
[[gnu::always_inline]] inline void unrolled(const Step& step) {
#pragma GCC unroll 16
  for (int i = 0; i < kCount; ++i) step(i);
}

// With several registers, each operation is applied to all before the next begins. That interleaves
// independent chains, which a long formula needs to keep the execution units busy.
template <class T, int kRegisters = 1>
struct Packet {
  using Scalar = T;
  using Raw = typename ei::packet_traits<T>::type;
  static constexpr Index kLanes = ei::packet_traits<T>::size;
  static constexpr Index kSize = kLanes * kRegisters;

  std::array<Raw, kRegisters> raw;

  template <class Make>
  [[gnu::always_inline]] static Packet each(const Make& make) {
    Packet result;
    unrolled<kRegisters>([&](int i) { result.raw[i] = make(i); });
    return result;
  }

  static Packet all(double value) {
    return each([&](int) { return ei::pset1<Raw>(static_cast<T>(value)); });
  }
  static Packet broadcast(const T* value) {
    return each([&](int) { return ei::pload1<Raw>(value); });
  }
  static Packet load(const T* values) {
    return each([&](int i) { return ei::ploadu<Raw>(values + i * kLanes); });
  }
  void store(T* values) const {
    unrolled<kRegisters>([&](int i) { ei::pstoreu(values + i * kLanes, raw[i]); });
  }
  T sum() const
    requires(kRegisters == 1)
  {
    return ei::predux(raw[0]);
  }
  T smallest() const
    requires(kRegisters == 1)
  {
    return ei::predux_min(raw[0]);
  }

  friend Packet operator+(Packet a, Packet b) {
    return each([&](int i) { return ei::padd(a.raw[i], b.raw[i]); });
  }
  friend Packet operator-(Packet a, Packet b) {
    return each([&](int i) { return ei::psub(a.raw[i], b.raw[i]); });
  }
  friend Packet operator*(Packet a, Packet b) {
    return each([&](int i) { return ei::pmul(a.raw[i], b.raw[i]); });
  }
  friend Packet operator/(Packet a, Packet b) {
    return each([&](int i) { return ei::pdiv(a.raw[i], b.raw[i]); });
  }
  friend Packet min(Packet a, Packet b) {
    return each([&](int i) { return ei::pmin(a.raw[i], b.raw[i]); });
  }
  friend Packet max(Packet a, Packet b) {
    return each([&](int i) { return ei::pmax(a.raw[i], b.raw[i]); });
  }
  friend Packet abs(Packet a) {
    return each([&](int i) { return ei::pabs(a.raw[i]); });
  }
  friend Packet sqrt(Packet a) {
    return each([&](int i) { return ei::psqrt(a.raw[i]); });
  }
  // a · b + c
  friend Packet multiply_add(Packet a, Packet b, Packet c) {
#if defined(__clang__) && defined(__FMA__) && __has_builtin(__builtin_elementwise_fma)
    // For Clang, Eigen's is assembly that always overwrites c, which costs copies and spills.
    return each([&](int i) { return __builtin_elementwise_fma(a.raw[i], b.raw[i], c.raw[i]); });
#else
    return each([&](int i) { return ei::pmadd(a.raw[i], b.raw[i], c.raw[i]); });
#endif
  }
  // `value` where a < b, and zero elsewhere.
  friend Packet where_less(Packet a, Packet b, Packet value) {
    return each([&](int i) { return ei::pand(ei::pcmp_lt(a.raw[i], b.raw[i]), value.raw[i]); });
  }
};

// Chebyshev fits of 2ˣ on [-1/2, 1/2], highest power first, whose error is below T's rounding.
template <class T>
constexpr auto exp2_polynomial() {
  // NOLINTBEGIN(modernize-use-std-numbers): the fitted slope is near ln 2, not equal to it.
  if constexpr (std::is_same_v<T, float>) {
    return std::array<double, 7>{
        0.000154531629, 0.00133908634, 0.00961808256, 0.0555035711, 0.240226508, 0.693147188, 1};
  } else {
    return std::array<double, 12>{
        4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07,
        1.321544258792169e-06,  1.525273382983612e-05, 0.0001540353044173605,
        0.0013333558146416936,  0.009618129107606888,  0.0555041086648216,
        0.24022650695910097,    0.6931471805599453,    1.0};
  }
  // NOLINTEND(modernize-use-std-numbers)
}

// exp(factor · x), where that is a normal number. Without the range checks of Eigen's pexp,
// and with the factor folded into the range reduction, it takes half the instructions.
template <class P>
[[gnu::always_inline]] inline P exp_times(P x, double factor) {
  using T = typename P::Scalar;
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Words [[gnu::vector_size(sizeof(typename P::Raw))]] = Word;
  constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;
  // Adding this leaves the nearest integer in the low bits of the mantissa.
  const P rounder = P::all(1.5 * static_cast<double>(Word{1} << kMantissaBits));
  const P scale = P::all(factor * std::numbers::log2e);
  const P rounded = multiply_add(x, scale, rounder);
  const P fraction = multiply_add(x, scale, rounder - rounded);

  constexpr auto kPolynomial = exp2_polynomial<T>();
  P power = P::all(kPolynomial[0]);
#pragma GCC unroll 16
  for (std::size_t i = 1; i < kPolynomial.size(); ++i) {
    power = multiply_add(power, fraction, P::all(kPolynomial[i]));
  }
  return P::each([&](int i) {
    const Words exponent = std::bit_cast<Words>(rounded.raw[i]) << kMantissaBits;
    return std::bit_cast<typename P::Raw>(std::bit_cast<Words>(power.raw[i]) + exponent);
  });
}

// Covers 0, ..., count - 1 with calls of `block(first, size)`, where `size` is a compile-time
// constant: kSize while that many remain, then smaller powers of two.
template <int kSize, class Block>
[[gnu::always_inline]] inline void in_register_blocks(Index count, const Block& block,
                                                      Index first = 0) {
  for (; first + kSize <= count; first += kSize) block(first, std::integral_constant<int, kSize>{});
  if constexpr (kSize > 1)
    in_register_blocks<std::bit_ceil(unsigned{kSize}) / 2>(count, block, first);
}

}  // namespace condex::simd
