// Vectors of bytes: comparing them, and looking them up in tables that registers hold. These are
// the steps of a forest's loops in which the instruction sets differ.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "simd/forest_loops.hpp"
#include "simd/loops/packet.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd {

using Bytes = Vector<std::int8_t>;

inline Bytes broadcast(std::uint32_t repeated) {
  return std::bit_cast<Bytes>(Vector<std::uint32_t>{} + repeated);
}

// masks[slot(b)] for each byte b.
[[gnu::always_inline]] inline Bytes look_up(const ByteSet& set, Bytes bytes) {
#ifdef __AVX512F__
  const __m512i table = _mm512_castsi256_si512(load<__m256i>(set.masks.data()));
  const auto all = std::bit_cast<Vector<std::uint8_t>>(bytes);
  const auto slots = std::bit_cast<__m512i>(bytes < 0 ? (all & 15) | 16 : all & 15);
  return std::bit_cast<Bytes>(_mm512_permutexvar_epi8(slots, table));
#elif defined(__AVX2__)
  // The shuffle gives zero for a byte whose top bit is set.
  const auto half = [&](int first, Bytes index) {
    const __m256i table = _mm256_broadcastsi128_si256(load<__m128i>(&set.masks[first]));
    return std::bit_cast<Bytes>(_mm256_shuffle_epi8(table, std::bit_cast<__m256i>(index)));
  };
  return half(0, bytes) | half(16, bytes ^ std::int8_t{-128});
#elif defined(__ARM_NEON)
  const auto all = std::bit_cast<uint8x16_t>(bytes);
  const uint8x16_t slots = vsliq_n_u8(all, vshrq_n_u8(all, 7), 4);
  return std::bit_cast<Bytes>(vqtbl2q_u8(vld1q_u8_x2(set.masks.data()), slots));
#else
  std::array<std::uint8_t, kVectorBytes> masks;
  store(masks.data(), bytes);
  for (std::uint8_t& byte : masks) byte = set.masks[ByteSet::slot(byte)];
  return load<Bytes>(masks.data());
#endif
}

// Which lanes a comparison holds for: bits in a mask register, or else bytes of all ones.
#ifdef __AVX512F__
using Lanes = __mmask64;
inline __m512i raw(Bytes bytes) { return std::bit_cast<__m512i>(bytes); }
inline Lanes above(Bytes a, Bytes b) { return _mm512_cmplt_epi8_mask(raw(b), raw(a)); }
inline Lanes has_bit(Bytes a, Bytes bit) { return _mm512_test_epi8_mask(raw(a), raw(bit)); }
inline Bytes replaced(Bytes bytes, Bytes from, Bytes to, Lanes where) {
  const Lanes moves = _mm512_mask_cmpeq_epi8_mask(where, raw(bytes), raw(from));
  return std::bit_cast<Bytes>(_mm512_mask_mov_epi8(raw(bytes), moves, raw(to)));
}
#elif defined(__ARM_NEON)
using Lanes = Bytes;
inline uint8x16_t raw(Bytes bytes) { return std::bit_cast<uint8x16_t>(bytes); }
inline Lanes above(Bytes a, Bytes b) { return a > b; }
inline Lanes has_bit(Bytes a, Bytes bit) {
  return std::bit_cast<Lanes>(vtstq_u8(raw(a), raw(bit)));
}
inline Bytes replaced(Bytes bytes, Bytes from, Bytes to, Lanes where) {
  return std::bit_cast<Bytes>(vbslq_u8(raw((bytes == from) & where), raw(to), raw(bytes)));
}
#else
using Lanes = Bytes;
inline Lanes above(Bytes a, Bytes b) { return a > b; }
inline Lanes has_bit(Bytes a, Bytes bit) { return (a & bit) == bit; }
#ifdef __AVX2__
inline __m256i raw(Bytes bytes) { return std::bit_cast<__m256i>(bytes); }
inline Bytes replaced(Bytes bytes, Bytes from, Bytes to, Lanes where) {
  return std::bit_cast<Bytes>(
      _mm256_blendv_epi8(raw(bytes), raw(to), raw((bytes == from) & where)));
}
#else
inline Bytes replaced(Bytes bytes, Bytes from, Bytes to, Lanes where) {
  return bytes ^ ((bytes == from) & where & (from ^ to));
}
#endif
#endif

// The bytes that one shuffle looks up.
inline constexpr int kTable = 16;

// ByteTable<n> looks up indices below n · kTable, in n vectors from `table_of_even_bytes`.
// `some_bits` is zero only if a comparison holds in no lane.
#if defined(__AVX2__) && !defined(__AVX512F__)

inline Bytes shuffle(Bytes table, Bytes index) {
  return std::bit_cast<Bytes>(_mm256_shuffle_epi8(raw(table), raw(index)));
}

inline Bytes table_of_even_bytes(const std::uint8_t* bytes) {
  const auto even =
      __builtin_convertvector(load<Vector<std::uint16_t>>(bytes), Vector<std::uint8_t, kTable>);
  return std::bit_cast<Bytes>(_mm256_broadcastsi128_si256(std::bit_cast<__m128i>(even)));
}

// A shuffle gives zero for a negative index. Each table is the change from the one before, so the
// lookups up to an index's own table add up to its entry.
template <int kTables>
class ByteTable {
 public:
  explicit ByteTable(const Bytes* given) {
    unrolled<kTables>([&](int t) { changes_[t] = t == 0 ? given[0] : given[t] ^ given[t - 1]; });
  }

  Bytes operator[](Bytes index) const {
    Bytes found{};
    unrolled<kTables>([&](int t) {
      found ^= shuffle(changes_[t], index - static_cast<std::int8_t>(t * kTable));
    });
    return found;
  }

 private:
  std::array<Bytes, kTables> changes_;
};

// A byte of all ones for each bit.
inline Bytes spread(std::uint32_t bits) {
  constexpr std::int64_t kOnes = 0x0101010101010101;
  const auto byte = std::bit_cast<Bytes>(_mm256_setr_epi64x(0, kOnes, 2 * kOnes, 3 * kOnes));
  const auto bit = std::bit_cast<Bytes>(Vector<std::uint64_t>{} + 0x8040201008040201U);
  return has_bit(shuffle(broadcast(bits), byte), bit);
}

inline int some_bits(Lanes lanes) { return _mm256_movemask_epi8(raw(lanes)); }

#elif defined(__ARM_NEON)

inline Bytes table_of_even_bytes(const std::uint8_t* bytes) {
  return std::bit_cast<Bytes>(vld2q_u8(bytes).val[0]);
}

// One instruction looks up as many as four tables, and gives zero for an index beyond them.
template <int kTables>
class ByteTable {
 public:
  explicit ByteTable(const Bytes* given) {
    unrolled<kTables>([&](int t) { tables_[t] = raw(given[t]); });
  }

  Bytes operator[](Bytes index) const {
    if constexpr (kTables <= 4)
      return from<0>(index);
    else
      return from<0>(index) | from<4>(index - std::int8_t{4 * kTable});
  }

 private:
  template <int kFirst>
  Bytes from(Bytes index) const {
    const uint8x16_t* t = tables_.data() + kFirst;
    switch (kTables - kFirst) {
      case 1:
        return std::bit_cast<Bytes>(vqtbl1q_u8(t[0], raw(index)));
      case 2:
        return std::bit_cast<Bytes>(vqtbl2q_u8({{t[0], t[1]}}, raw(index)));
      case 3:
        return std::bit_cast<Bytes>(vqtbl3q_u8({{t[0], t[1], t[2]}}, raw(index)));
      default:
        return std::bit_cast<Bytes>(vqtbl4q_u8({{t[0], t[1], t[2], t[3]}}, raw(index)));
    }
  }

  std::array<uint8x16_t, kTables> tables_;
};

// A byte of all ones for each of the low sixteen bits.
inline Bytes spread(std::uint32_t bits) {
  const auto byte = std::bit_cast<uint8x16_t>(Vector<std::uint64_t>{0, 0x0101010101010101U});
  const auto bit = std::bit_cast<Bytes>(Vector<std::uint64_t>{} + 0x8040201008040201U);
  return has_bit(std::bit_cast<Bytes>(vqtbl1q_u8(raw(broadcast(bits)), byte)), bit);
}

inline int some_bits(Lanes lanes) { return vmaxvq_u8(raw(lanes)); }

#endif

}  // namespace condex::simd
