#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <array>
#include <bit>

#include "simd/loops/packet.hpp"
#include "simd/loops/table.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd {
namespace {

using Bytes = Vector<std::int8_t>;

Bytes broadcast(std::uint32_t repeated) {
  return std::bit_cast<Bytes>(Vector<std::uint32_t>{} + repeated);
}

// masks[slot(b)] for each byte b.
[[gnu::always_inline]] inline Bytes look_up(const ByteSet& set, Bytes bytes) {
#ifdef __AVX2__
  // The shuffle gives zero for a byte whose top bit is set.
  const auto half = [&](int first, Bytes index) {
    const __m256i table = _mm256_broadcastsi128_si256(load<__m128i>(&set.masks[first]));
    return std::bit_cast<Bytes>(_mm256_shuffle_epi8(table, std::bit_cast<__m256i>(index)));
  };
  return half(0, bytes) | half(16, bytes ^ std::int8_t{-128});
#else
  std::array<std::uint8_t, kVectorBytes> masks;
  store(masks.data(), bytes);
  for (std::uint8_t& byte : masks) byte = set.masks[ByteSet::slot(byte)];
  return load<Bytes>(masks.data());
#endif
}

// The leaves that kVectors vectors of rows reach. They stay in registers throughout.
template <int kVectors>
void find_leaves(const SweepTrees& trees, Index tree, const std::uint8_t* lanes, Index stride,
                 std::uint8_t* out) {
  std::array<Bytes, kVectors> leaves{};
  Vector<std::uint8_t> newest{};
  const SweepStep* const end = trees.steps + trees.step_starts[tree + 1];
  for (const SweepStep* step = trees.steps + trees.step_starts[tree]; step != end; ++step) {
    newest += 1;
    const Bytes from = broadcast(step->from);
    const std::uint8_t* lane = lanes + step->lane * stride;
    const auto move_where = [&](const auto& passes) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const Bytes moves = (leaves[v] == from) & passes(lane + v * kVectorBytes);
        leaves[v] ^= moves & (from ^ std::bit_cast<Bytes>(newest));
      }
    };
    if (step->set < 0) {
      const Bytes threshold = broadcast(step->threshold);
      move_where([&](const std::uint8_t* at) { return load<Bytes>(at) > threshold; });
    } else {
      move_where([&](const std::uint8_t* at) {
        const auto bit = load<Bytes>(at + stride);
        return (look_up(trees.sets[step->set], load<Bytes>(at)) & bit) == bit;
      });
    }
  }
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) store(out + v * kVectorBytes, leaves[v]);
}

// Gathering into vectors is slower than these scalar loads.
[[gnu::optimize("no-tree-vectorize")]] void add_values(const SweepTrees& trees, Range group,
                                                       const std::uint8_t* leaves, Index rows,
                                                       double* scores) {
  constexpr int kTogether = 8;
  for (Index first = 0; first < rows; first += kTogether) {
    double sums[kTogether];  // NOLINT(modernize-avoid-c-arrays): the attribute stops inlining.
#pragma GCC unroll 8
    for (int i = 0; i < kTogether; ++i) sums[i] = scores[first + i];
    const std::uint8_t* leaf = leaves + first;
    for (Index tree = group.begin; tree < group.end; ++tree, leaf += rows) {
      const double* values = trees.values + trees.step_starts[tree] + tree;
#pragma GCC unroll 8
      for (int i = 0; i < kTogether; ++i) sums[i] += values[leaf[i]];
    }
#pragma GCC unroll 8
    for (int i = 0; i < kTogether; ++i) scores[first + i] = sums[i];
  }
}

void sweep(const SweepTrees& trees, Range range, SweepTile tile, double* scores) {
  constexpr Index kGroup = 16;
  alignas(64) std::array<std::uint8_t, kGroup * SweepTile::kMostRows> leaves;
  for (Index g = 0; g < range.blocks(kGroup); ++g) {
    const Range group = range.block(g, kGroup);
    for (Index tree = group.begin; tree < group.end; ++tree) {
      std::uint8_t* out = leaves.data() + (tree - group.begin) * tile.rows;
      in_register_blocks<8>(tile.rows / kVectorBytes, [&](Index vector, auto size) {
        const Index first = vector * kVectorBytes;
        find_leaves<size()>(trees, tree, tile.lanes + first, tile.rows, out + first);
      });
    }
    add_values(trees, group, leaves.data(), tile.rows, scores);
  }
}

}  // namespace

ForestLoops forest_loops() { return {.sweep = sweep, .nanoseconds_per_step = 0.45 / kVectorBytes}; }

}  // namespace condex::simd
