// Sets of rows as bits: the steps of serving/forest_sweep.hpp that lead from a byte of each input
// to a leaf's number.
//
// A register of bits stands for the rows of eight registers of bytes. Bit b of its byte j is the
// row of byte j in the bth of those, so that going from one form to the other moves no bit out of
// its word.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "simd/forest_loops.hpp"
#include "simd/loops/packet.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd::row_sets {

using Bits = Vector<std::uint64_t>;
using Eight = std::array<Bits, 8>;

inline constexpr Index kRowsPerRegister = 8 * kVectorBytes;
inline constexpr int kMaxRegisters = kTileRows / kRowsPerRegister;

// The registers of a RowSet that are in use.
template <int kRegisters>
struct alignas(RowSet) Part {
  std::array<Bits, kRegisters> bits;
};

// Calls `action(registers)` with a compile-time number of them that holds the rows.
template <int kRegisters = kMaxRegisters, class Action>
[[gnu::always_inline]] inline void with_registers(Index rows, const Action& action) {
  if constexpr (kRegisters > 1) {
    if (rows <= kRegisters / 2 * kRowsPerRegister) {
      return with_registers<kRegisters / 2>(rows, action);
    }
  }
  action(std::integral_constant<int, kRegisters>{});
}

// Transposes the 8 × 8 matrices whose rows are the registers and whose entries have kUnit bits.
template <int kUnit>
[[gnu::always_inline]] inline void transpose(Eight& rows) {
  unrolled<3>([&](int stage) {
    const int apart = 1 << stage;
    const int shift = kUnit << stage;
    const std::uint64_t lower = ~std::uint64_t{0} / ((std::uint64_t{1} << shift) + 1);
    unrolled<8>([&](int i) {
      if ((i & apart) != 0) return;
      const Bits differing = ((rows[i] >> shift) ^ rows[i + apart]) & lower;
      rows[i + apart] ^= differing;
      rows[i] ^= differing << shift;
    });
  });
}

// The rows in which the number with these four bits, lowest first, is above `limit`.
[[gnu::always_inline]] inline Bits above(const Bits* bits, int limit) {
  Bits rows{};
  unrolled<4>([&](int b) { rows = (limit >> b & 1) != 0 ? rows & bits[b] : rows | bits[b]; });
  return rows;
}

// The `r`th register of each set.
[[gnu::flatten]] inline void rank_sets(RankSets places, const std::uint8_t* lane, Index r,
                                       RowSet* sets) {
  constexpr int kHalf = RankSets::kHalf;
  const auto write = [&](Index place, Bits rows) {
    store(&sets[place].bytes[r * kVectorBytes], rows);
  };
  Eight bits;
  unrolled<8>([&](int b) { bits[b] = load<Bits>(lane + (8 * r + b) * kVectorBytes); });
  transpose<1>(bits);
  unrolled<kHalf>([&](int half) {
    if (half < places.lowers()) write(RankSets::lower(half), above(bits.data(), half));
  });
  const Bits present = ~(above(bits.data(), kHalf - 2) & above(&bits[4], kHalf - 2));
  const auto write_upper = [&](Index half, Bits rows) {
    write(places.upper(half * kHalf, false), rows);
    write(places.upper(half * kHalf, true), rows & present);
  };
  write_upper(0, ~Bits{});
  unrolled<kHalf>([&](int half) {
    if (half + 1 < places.uppers()) write_upper(half + 1, above(&bits[4], half));
  });
}

// Each row looks up a word with a bit for each test, and 64 × 64 matrices of those are transposed.
[[gnu::flatten]] inline void test_sets(const SetTests& tests, Index count, const std::uint8_t* lane,
                                       Index r, RowSet* sent_right) {
  constexpr Index kWords = kVectorBytes / 8;
  lane += r * kRowsPerRegister;
  alignas(64) std::array<std::array<std::uint64_t, kWords>, 64> words;
  for (Index b = 0; b < 8; ++b) {
    for (Index word = 0; word < kWords; ++word, lane += 8) {
      unrolled<8>([&](int byte) { words[8 * b + byte][word] = tests.members[lane[byte]]; });
    }
  }
  std::array<Eight, 8> by_eights;
  for (Index b = 0; b < 8; ++b) {
    Eight some;
    unrolled<8>([&](int byte) { some[byte] = load<Bits>(words[8 * b + byte].data()); });
    transpose<8>(some);
    unrolled<8>([&](int eighth) { by_eights[eighth][b] = some[eighth]; });
  }
  for (Index first = 0; first < count; first += 8) {
    Eight some = by_eights[first / 8];
    transpose<1>(some);
    unrolled<8>([&](int t) {
      if (first + t < count) store(&sent_right[first + t].bytes[r * kVectorBytes], some[t]);
    });
  }
}

// The numbers of the leaves whose sets these are, in bytes. `count` is a multiple of eight.
template <int kRegisters>
[[gnu::always_inline]] inline void number_leaves(const Part<kRegisters>* leaves, Index count, int r,
                                                 std::uint8_t* numbers) {
  Eight bits{};
  for (Index first = 0; first < count; first += 8) {
    const auto leaf = [&](int i) { return leaves[first + i].bits[r]; };
    const Bits last_two = leaf(6) | leaf(7);
    const Bits last_four = leaf(4) | leaf(5) | last_two;
    const Bits second_two = leaf(2) | leaf(3);
    bits[0] |= (leaf(1) | leaf(3)) | (leaf(5) | leaf(7));
    bits[1] |= second_two | last_two;
    bits[2] |= last_four;
    const Bits all = leaf(0) | leaf(1) | second_two | last_four;
    unrolled<5>([&](int b) {
      if ((first >> (3 + b) & 1) != 0) bits[3 + b] |= all;
    });
  }
  transpose<1>(bits);
  unrolled<8>([&](int b) { store(numbers + (8 * r + b) * kVectorBytes, bits[b]); });
}

// Writes the number of the leaf that each row reaches.
template <int kRegisters>
[[gnu::flatten]] void find_leaves(const SweepStep* steps, Index count, const RowSet* sets,
                                  std::uint8_t* numbers) {
  std::array<Part<kRegisters>, kMaxLeaves> leaves;
  leaves[0].bits.fill(~Bits{});
#pragma GCC unroll 2
  for (Index i = 0; i < count; ++i) {
    const RowSet* upper = &sets[steps[i].upper];
    const RowSet& lower = sets[steps[i].lower];
    Part<kRegisters>& from = leaves[steps[i].from];
    unrolled<kRegisters>([&](int r) {
      const auto part = [&](const RowSet& set) { return load<Bits>(&set.bytes[r * kVectorBytes]); };
      const Bits reached = from.bits[r];
      const Bits moved = reached & (part(upper[1]) | (part(upper[0]) & part(lower)));
      from.bits[r] = reached ^ moved;
      leaves[i + 1].bits[r] = moved;
    });
  }
  const Index padded = round_up(count + 1, 8);
  unrolled<7>([&](int i) {
    if (count + 1 + i < padded) leaves[count + 1 + i].bits.fill(Bits{});
  });
  for (int r = 0; r < kRegisters; ++r) number_leaves(leaves.data(), padded, r, numbers);
}

}  // namespace condex::simd::row_sets
