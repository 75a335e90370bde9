// Vectors of bytes: comparing them, and looking them up in tables that registers hold. These are
// the steps of a forest's loops in which the instruction sets differ.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "simd/loops/packet.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd {

using Bytes = Vector<std::int8_t>;

// Which lanes a comparison holds for, as bytes of all ones.
using Lanes = Bytes;

#ifdef __ARM_NEON
inline uint8x16_t raw(Bytes bytes) { return std::bit_cast<uint8x16_t>(bytes); }
inline Bytes replaced(Bytes bytes, Bytes from, Bytes to, Lanes where) {
  return std::bit_cast<Bytes>(vbslq_u8(raw((bytes == from) & where), raw(to), raw(bytes)));
}
#elif defined(__AVX2__) && !defined(__AVX512F__)
inline __m256i raw(Bytes bytes) { return std::bit_cast<__m256i>(bytes); }
inline Bytes replaced(Bytes bytes, Bytes from, Bytes to, Lanes where) {
  return std::bit_cast<Bytes>(
      _mm256_blendv_epi8(raw(bytes), raw(to), raw((bytes == from) & where)));
}
#endif

// The bytes that one shuffle looks up.
inline constexpr int kTable = 16;

// ByteTable<n> looks up indices below n · kTable, in n vectors from `table_of`.
// `some_bits` is zero only if a comparison holds in no lane.
#if defined(__AVX2__) && !defined(__AVX512F__)

inline Bytes shuffle(Bytes table, Bytes index) {
  return std::bit_cast<Bytes>(_mm256_shuffle_epi8(raw(table), raw(index)));
}

inline Bytes table_of(const std::uint8_t* bytes) {
  return std::bit_cast<Bytes>(_mm256_broadcastsi128_si256(load<__m128i>(bytes)));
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
  return (shuffle(std::bit_cast<Bytes>(Vector<std::uint32_t>{} + bits), byte) & bit) == bit;
}

inline int some_bits(Lanes lanes) { return _mm256_movemask_epi8(raw(lanes)); }

#elif defined(__ARM_NEON)

inline Bytes table_of(const std::uint8_t* bytes) { return load<Bytes>(bytes); }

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
  const auto bit = std::bit_cast<uint8x16_t>(Vector<std::uint64_t>{} + 0x8040201008040201U);
  const auto repeated = std::bit_cast<uint8x16_t>(vdupq_n_u32(bits));
  return std::bit_cast<Lanes>(vtstq_u8(vqtbl1q_u8(repeated, byte), bit));
}

inline int some_bits(Lanes lanes) { return vmaxvq_u8(raw(lanes)); }

#endif

}  // namespace condex::simd
