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

template <class T>
struct Packet {
  using Raw = typename ei::packet_traits<T>::type;
  static constexpr Index kSize = ei::packet_traits<T>::size;

  Raw raw;

  static Packet all(double value) { return {ei::pset1<Raw>(static_cast<T>(value))}; }
  static Packet broadcast(const T* value) { return {ei::pload1<Raw>(value)}; }
  static Packet load(const T* values) { return {ei::ploadu<Raw>(values)}; }
  void store(T* values) const { ei::pstoreu(values, raw); }
  T sum() const { return ei::predux(raw); }
  T smallest() const { return ei::predux_min(raw); }

  friend Packet operator+(Packet a, Packet b) { return {ei::padd(a.raw, b.raw)}; }
  friend Packet operator-(Packet a, Packet b) { return {ei::psub(a.raw, b.raw)}; }
  friend Packet operator*(Packet a, Packet b) { return {ei::pmul(a.raw, b.raw)}; }
  friend Packet operator/(Packet a, Packet b) { return {ei::pdiv(a.raw, b.raw)}; }
  friend Packet min(Packet a, Packet b) { return {ei::pmin(a.raw, b.raw)}; }
  friend Packet max(Packet a, Packet b) { return {ei::pmax(a.raw, b.raw)}; }
  friend Packet sqrt(Packet a) { return {ei::psqrt(a.raw)}; }
  // a · b + c
  friend Packet multiply_add(Packet a, Packet b, Packet c) {
    return {ei::pmadd(a.raw, b.raw, c.raw)};
  }
  // `value` where a < b, and zero elsewhere.
  friend Packet where_less(Packet a, Packet b, Packet value) {
    return {ei::pand(ei::pcmp_lt(a.raw, b.raw), value.raw)};
  }
};

// The largest |x| for which exp(x) is a normal number.
template <class T>
inline constexpr double kLargestExponent = std::is_same_v<T, float> ? 86 : 707;

// Chebyshev fits of 2ˣ on [-1/2, 1/2], highest power first, whose error is below T's rounding.
template <class T>
constexpr auto exp2_polynomial() {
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
}

// exp(factor · x), for |factor · x| ≤ kLargestExponent. Without the range checks of Eigen's pexp,
// and with the factor folded into the range reduction, it takes half the instructions.
template <class T>
[[gnu::always_inline]] inline Packet<T> exp_times(Packet<T> x, double factor) {
  using P = Packet<T>;
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Words [[gnu::vector_size(sizeof(P))]] = Word;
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
  const Words exponent = std::bit_cast<Words>(rounded.raw) << kMantissaBits;
  return {std::bit_cast<typename P::Raw>(std::bit_cast<Words>(power.raw) + exponent)};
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
