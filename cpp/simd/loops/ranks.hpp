// Counts the sorted points below a value. Many values search one small tree together, in which a
// permutation stands for a load, or each value of a row climbs a ladder of its own.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "simd/forest_loops.hpp"
#include "simd/loops/bytes.hpp"
#include "simd/loops/packet.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd::ranks {

#if defined(__AVX2__) || defined(__ARM_NEON)

using Floats = Vector<float>;
using Ints = Vector<std::int32_t>;

// table[at] in each lane, where `at` is below kSize.
template <int kSize>
[[gnu::always_inline]] inline Floats pick(const float* table, Ints at) {
#ifdef __ARM_NEON
  // Beyond four registers, lookups cost more than a load for each lane.
  if constexpr (kSize == 1) {
    return vld1q_dup_f32(table);
  } else if constexpr (kSize <= 16) {
    constexpr int kTables = std::max(1, kSize / 4);
    std::array<Bytes, kTables> tables{};
    std::memcpy(tables.data(), table, kSize * sizeof(float));
    const auto bytes = std::bit_cast<Bytes>(at * 0x04040404 + 0x03020100);
    return std::bit_cast<Floats>(ByteTable<kTables>(tables.data())[bytes]);
  } else {
    const auto index = std::bit_cast<Vector<std::uint32_t>>(at);
    return Floats{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
  }
#elif defined(__AVX512F__)
  constexpr int kHalf = kSize / 2;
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
  constexpr int kHalf = kSize / 2;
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

#ifdef __ARM_NEON

inline Floats load_rounded(const double* values) {
  return vcvt_high_f32_f64(vcvt_f32_f64(vld1q_f64(values)), vld1q_f64(values + 2));
}

inline Ints unless_nan(Ints found, Floats x, std::uint8_t missing) {
  return vbslq_s32(vceqq_f32(x, x), found, vdupq_n_s32(missing));
}

inline Bytes low_bytes(const std::array<Ints, kTogether>& all) {
  const auto even = [](auto a, auto b) {
    return vuzp1q_u8(std::bit_cast<uint8x16_t>(a), std::bit_cast<uint8x16_t>(b));
  };
  return std::bit_cast<Bytes>(even(even(all[0], all[1]), even(all[2], all[3])));
}

#elif !defined(__AVX512F__)

inline Floats load_rounded(const double* values) {
  return _mm256_set_m128(_mm256_cvtpd_ps(load<__m256d>(values + 4)),
                         _mm256_cvtpd_ps(load<__m256d>(values)));
}

inline Ints unless_nan(Ints found, Floats x, std::uint8_t missing) {
  return std::bit_cast<Ints>(
      _mm256_blendv_epi8(std::bit_cast<__m256i>(found), _mm256_set1_epi32(missing),
                         _mm256_castps_si256(_mm256_cmp_ps(x, x, _CMP_UNORD_Q))));
}

// A permutation takes only eight points, so the last three levels of a deep tree cost less as one
// comparison of each value with the run of eight points that it has reached. Packing the
// differences into bytes keeps their signs and their zeros.
[[gnu::always_inline]] inline void search_runs(const float* sorted, Search& search, Ints& tied) {
  alignas(64) std::array<float, kBlock> x;
  alignas(64) std::array<std::uint32_t, kBlock> starts;
  unrolled<kTogether>([&](int v) {
    search.at[v] *= kLanes;
    store(&x[v * kLanes], search.x[v]);
    store(&starts[v * kLanes], search.at[v]);
    // The difference of two infinities is not zero.
    tied |=
        (std::bit_cast<Ints>(search.x[v]) & 0x7fffffff) == std::bit_cast<std::int32_t>(INFINITY);
  });
  asm("" : "+m"(x), "+m"(starts));  // Or lanes are taken from the registers, which is slower.
  unrolled<kTogether>([&](int v) {
    const auto difference = [&](Index i) {
      return std::bit_cast<__m256i>(load<Floats>(sorted + starts[i]) - x[i]);
    };
    const auto two = [&](Index i) { return _mm256_packs_epi32(difference(i), difference(i + 1)); };
    const auto four = [&](Index i) { return _mm256_packs_epi16(two(i), two(i + 2)); };
    const __m256i first = four(v * kLanes);
    const __m256i last = four(v * kLanes + 4);
    // Each value's lane gets four bytes from either half of its run.
    const auto low = std::bit_cast<Bytes>(_mm256_permute2x128_si256(first, last, 0x20));
    const auto high = std::bit_cast<Bytes>(_mm256_permute2x128_si256(first, last, 0x31));
    tied |= std::bit_cast<Ints>((low == 0) | (high == 0));
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), raw((low < 0) + (high < 0)));
    search.at[v] -= std::bit_cast<Ints>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  });
}

// Packing works within each half of a register, which interleaves the runs of four.
inline Bytes low_bytes(const std::array<Ints, kTogether>& all) {
  const auto pair = [&](int v) {
    return _mm256_packs_epi32(std::bit_cast<__m256i>(all[v]), std::bit_cast<__m256i>(all[v + 1]));
  };
  return std::bit_cast<Bytes>(_mm256_permutevar8x32_epi32(
      _mm256_packus_epi16(pair(0), pair(2)), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

#endif

// Finishes a search, and marks the lanes whose value equals a point.
template <int kDepth>
[[gnu::always_inline]] inline void complete(const float* tree, Search& search, Ints& tied) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  if constexpr (kDepth > 5) {
    search.descend<kDepth - 3>(tree);
    return search_runs(tree + (1 << kDepth), search, tied);
  }
#endif
  search.descend<kDepth>(tree);
  unrolled<kTogether>([&](int v) { tied |= search.successor[v] == search.x[v]; });
}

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
      search.x[v] = load_rounded(values + first + kLanes * v);
      search.successor[v] = Floats{} + NAN;
    });
    complete<kDepth>(tree, search, tied);
    std::array<Ints, kTogether> found;
    unrolled<kTogether>([&](int v) { found[v] = unless_nan(search.at[v], search.x[v], missing); });
    store(ranks + first, low_bytes(found));
  }
  return some_bits(std::bit_cast<Lanes>(tied)) == 0;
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
#elif defined(__ARM_NEON)
  Vector<std::int64_t> below{};
  unrolled<Ladder::kRun / 2>([&](int i) { below -= load<Vector<double>>(run + 2 * i) < value; });
  return static_cast<int>(vaddvq_s64(std::bit_cast<int64x2_t>(below)));
#else
  const auto quarter = [&](int first) {
    return std::bit_cast<__m256i>(load<Vector<double>>(run + first) < value);
  };
  // Packing leaves two bytes of each comparison.
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(quarter(0), quarter(4)),
                                           _mm256_packs_epi32(quarter(8), quarter(12)));
  return std::popcount(static_cast<unsigned>(_mm256_movemask_epi8(bytes))) / 2;
#endif
}

inline void climb(const Ladder* ladders, const std::uint8_t* places, Index count,
                  const double* values, std::uint8_t* ranks) {
  for (Index i = 0; i < count; ++i) {
    ranks[i] = Ladder::kRun * count_below(ladders[i].run_ends.data(), values[places[i]]);
  }
  for (Index i = 0; i < count; ++i) {
    const double value = values[places[i]];
    const int rank = ranks[i] + count_below(&ladders[i].points[ranks[i]], value);
    ranks[i] = rank | (std::isnan(value) ? kMissingByte : 0);
  }
}

#else
inline constexpr std::nullptr_t climb = nullptr;
inline constexpr std::nullptr_t rough_ranks = nullptr;
#endif

}  // namespace condex::simd::ranks
