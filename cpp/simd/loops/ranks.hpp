// Counts the sorted points below a value. Many values search one small tree together, in which a
// permutation stands for a load, or each value of a row climbs a ladder of its own.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "simd/forest_loops.hpp"
#include "simd/loops/packet.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd::ranks {

#ifdef __AVX2__

using Floats = Vector<float>;
using Ints = Vector<std::int32_t>;

// table[at % kSize] in each lane.
template <int kSize>
[[gnu::always_inline]] inline Floats pick(const float* table, Ints at) {
  constexpr int kHalf = kSize / 2;
#ifdef __AVX512F__
  const auto index = std::bit_cast<__m512i>(at);
  if constexpr (kSize <= 16) {
    return _mm512_permutexvar_ps(index, _mm512_maskz_loadu_ps((1U << kSize) - 1, table));
  } else if constexpr (kSize == 32) {
    return _mm512_permutex2var_ps(load<__m512>(table), index, load<__m512>(table + 16));
  } else {
    return _mm512_mask_mov_ps(pick<kHalf>(table, at),
                              _mm512_test_epi32_mask(index, _mm512_set1_epi32(kHalf)),
                              pick<kHalf>(table + kHalf, at));
  }
#else
  const auto index = std::bit_cast<__m256i>(at);
  if constexpr (kSize == 1) {
    return _mm256_broadcast_ss(table);
  } else if constexpr (kSize == 2) {
    return _mm256_permutevar_ps(_mm256_castpd_ps(_mm256_set1_pd(load<double>(table))), index);
  } else if constexpr (kSize == 4) {
    return _mm256_permutevar_ps(_mm256_loadu2_m128(table, table), index);
  } else if constexpr (kSize == 8) {
    return _mm256_permutevar8x32_ps(load<__m256>(table), index);
  } else {
    const __m256i upper = _mm256_slli_epi32(index, std::countl_zero(unsigned{kHalf}));
    return _mm256_blendv_ps(pick<kHalf>(table, at), pick<kHalf>(table + kHalf, at),
                            _mm256_castsi256_ps(upper));
  }
#endif
}

// Several vectors of values search in step, since each level waits for the one before.
inline constexpr int kTogether = 4;
inline constexpr Index kLanes = sizeof(Floats) / sizeof(float);
inline constexpr Index kBlock = kLanes * kTogether;

struct Search {
  std::array<Floats, kTogether> x;
  // The lowest point so far that is not below x.
  std::array<Floats, kTogether> successor;
  std::array<Ints, kTogether> at{};

  template <int kDepth, int kLevel = 0>
  [[gnu::always_inline]] void descend(const float* tree) {
    if constexpr (kLevel < kDepth) {
      unrolled<kTogether>([&](int v) {
        const Floats point = pick<1 << kLevel>(tree + (1 << kLevel), at[v]);
        const Ints below = point < x[v];
        successor[v] = below ? successor[v] : point;
        // A comparison gives a mask with AVX-512, and otherwise -1 in each lane where it holds.
        if constexpr (kVectorBytes == 64) {
          at[v] = below ? at[v] + at[v] + 1 : at[v] + at[v];
        } else {
          at[v] = at[v] + at[v] - below;
        }
      });
      descend<kDepth, kLevel + 1>(tree);
    }
  }
};

template <int kDepth>
[[gnu::flatten]] bool rough_ranks_in(const float* tree, const double* values, Index count,
                                     std::uint8_t missing, std::uint8_t* ranks) {
#ifdef __AVX512F__
  __mmask16 tied = 0;
  for (Index first = 0; first < count; first += kBlock) {
    const std::uint64_t present = ~std::uint64_t{0} >> std::max<Index>(0, 64 - (count - first));
    Search search;
    unrolled<kTogether>([&](int v) {
      const auto half = [&](int from) {
        const auto some = static_cast<__mmask8>(present >> from);
        return _mm512_cvtpd_ps(_mm512_maskz_loadu_pd(some, values + first + from));
      };
      search.x[v] = _mm512_insertf32x8(_mm512_castps256_ps512(half(16 * v)), half(16 * v + 8), 1);
      search.successor[v] = _mm512_set1_ps(NAN);
    });
    search.descend<kDepth>(tree);
    unrolled<kTogether>([&](int v) {
      const auto some = static_cast<__mmask16>(present >> (16 * v));
      const Floats x = search.x[v];
      tied |= _mm512_mask_cmp_ps_mask(some, search.successor[v], x, _CMP_EQ_OQ);
      const __m512i found = _mm512_mask_set1_epi32(std::bit_cast<__m512i>(search.at[v]),
                                                   _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q), missing);
      _mm_mask_storeu_epi8(ranks + first + Index{16} * v, some, _mm512_cvtepi32_epi8(found));
    });
  }
  return tied == 0;
#else
  if (count < kBlock) return false;
  Ints tied{};
  for (Index next = 0; next < count; next += kBlock) {
    const Index first = std::min(next, count - kBlock);  // The last block overlaps the one before.
    Search search;
    unrolled<kTogether>([&](int v) {
      const double* some = values + first + kLanes * v;
      search.x[v] = _mm256_set_m128(_mm256_cvtpd_ps(load<__m256d>(some + 4)),
                                    _mm256_cvtpd_ps(load<__m256d>(some)));
      search.successor[v] = _mm256_set1_ps(NAN);
    });
    search.descend<kDepth>(tree);
    std::array<__m256i, kTogether> found;
    unrolled<kTogether>([&](int v) {
      const Floats x = search.x[v];
      tied |= search.successor[v] == x;
      found[v] =
          _mm256_blendv_epi8(std::bit_cast<__m256i>(search.at[v]), _mm256_set1_epi32(missing),
                             _mm256_castps_si256(_mm256_cmp_ps(x, x, _CMP_UNORD_Q)));
    });
    // Packing works within each half of a register, which interleaves the runs of four.
    const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(found[0], found[1]),
                                              _mm256_packs_epi32(found[2], found[3]));
    store(ranks + first,
          _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  return _mm256_movemask_epi8(std::bit_cast<__m256i>(tied)) == 0;
#endif
}

inline bool rough_ranks(const float* tree, int depth, const double* values, Index count,
                        std::uint8_t missing, std::uint8_t* ranks) {
  static constexpr auto kByDepth = []<int... kDepths>(std::integer_sequence<int, kDepths...>) {
    return std::array{rough_ranks_in<kDepths>...};
  }(std::make_integer_sequence<int, 9>{});
  return kByDepth[depth](tree, values, count, missing, ranks);
}

inline int count_below(const double* run, double value) {
#ifdef __AVX512F__
  const auto half = [&](int first) {
    return _mm512_cmp_pd_mask(load<__m512d>(run + first), _mm512_set1_pd(value), _CMP_LT_OQ);
  };
  return std::popcount(_mm512_kunpackb(half(8), half(0)));
#else
  const auto quarter = [&](int first) {
    return std::bit_cast<__m256i>(load<Vector<double> >(run + first) < value);
  };
  // Packing leaves two bytes of each comparison.
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(quarter(0), quarter(4)),
                                           _mm256_packs_epi32(quarter(8), quarter(12)));
  return std::popcount(static_cast<unsigned>(_mm256_movemask_epi8(bytes))) / 2;
#endif
}

inline void climb(const Ladder* ladders, const double* values, Index count, std::uint8_t* ranks) {
  for (Index i = 0; i < count; ++i) {
    ranks[i] = Ladder::kRun * count_below(ladders[i].run_ends.data(), values[i]);
  }
  for (Index i = 0; i < count; ++i)
    ranks[i] += count_below(&ladders[i].points[ranks[i]], values[i]);
}

#else
inline constexpr std::nullptr_t climb = nullptr;
inline constexpr std::nullptr_t rough_ranks = nullptr;
#endif

}  // namespace condex::simd::ranks
