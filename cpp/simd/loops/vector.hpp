// One vector register in the compiler's own notation, for the integer work that Eigen's packets
// lack. Comparisons give lanes of all ones or all zeros.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#include <cstring>

#include "base/index.hpp"

namespace condex::simd {

#ifdef __AVX512F__
inline constexpr Index kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr Index kVectorBytes = 32;
#else
inline constexpr Index kVectorBytes = 16;
#endif

// AVX-512 and NEON have twice the registers, for blocks of sums that are twice as large.
#if defined(__AVX512F__) || defined(__ARM_NEON)
inline constexpr int kRegisterRoom = 2;
#else
inline constexpr int kRegisterRoom = 1;
#endif

template <class T, Index kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

template <class T, Index kBytes = kVectorBytes>
using Vector = typename VectorOf<T, kBytes>::Type;

template <class V>
[[gnu::always_inline]] inline V load(const void* source) {
  V vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class V>
[[gnu::always_inline]] inline void store(void* target, V vector) {
  std::memcpy(target, &vector, sizeof vector);
}

}  // namespace condex::simd
