#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "simd/loops/bytes.hpp"
#include "simd/loops/packet.hpp"
#include "simd/loops/ranks.hpp"
#include "simd/loops/row_sets.hpp"
#include "simd/loops/table.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd {
namespace {

void rank_sets(RankSets places, const std::uint8_t* lane, Index rows, RowSet* sets) {
  row_sets::with_registers(rows, [&](Index registers) {
    for (Index r = 0; r < registers; ++r) row_sets::rank_sets(places, lane, r, sets);
  });
}

void test_sets(const SetTests* tests, Index count, const std::uint8_t* lane, Index rows,
               RowSet* sent_right) {
  row_sets::with_registers(rows, [&](Index registers) {
    for (Index first = 0; first < count; first += SetTests::kSize, ++tests) {
      const Index some = std::min(SetTests::kSize, count - first);
      for (Index r = 0; r < registers; ++r) {
        row_sets::test_sets(*tests, some, lane, r, sent_right + first);
      }
    }
  });
}

// The trees whose leaves are found before their values are added.
constexpr Index kGroup = 16;
// From one tree's leaves to the next's. A power of two would crowd a few sets of the cache.
constexpr Index kLeafStride = kTileRows + 64;

// Gathering into vectors is slower than these scalar loads.
#if __has_cpp_attribute(gnu::optimize)
[[gnu::optimize("no-tree-vectorize")]]
#endif
void add_values(const SweepTrees& trees, Range group, const std::uint8_t* leaves, Index rows,
                double* scores) {
  constexpr int kTogether = kRowStep;
  // The attribute stops inlining, and so rules out std::array.
  const double* tables[kGroup];  // NOLINT(modernize-avoid-c-arrays)
  for (Index tree = group.begin; tree < group.end; ++tree) {
    tables[tree - group.begin] = trees.values + trees.value_starts[tree];
  }
  for (Index first = 0; first < rows; first += kTogether) {
    double sums[kTogether];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 8
    for (int i = 0; i < kTogether; ++i) sums[i] = scores[first + i];
    const std::uint8_t* leaf = leaves + first;
    for (Index tree = group.begin; tree < group.end; ++tree, leaf += kLeafStride) {
      const double* values = tables[tree - group.begin];
      // Four numbers from one load, which leaves the other loads to the values.
#pragma GCC unroll 2
      for (int i = 0; i < kTogether; i += 4) {
        std::uint64_t four = load<std::uint32_t>(leaf + i);
        sums[i] += values[four & 0xffU];
        sums[i + 1] += values[four >> 8U & 0xffU];
        four >>= 16U;
        asm("" : "+r"(four));  // Or each byte is shifted out of the first word.
        sums[i + 2] += values[four & 0xffU];
        sums[i + 3] += values[four >> 8U];
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kTogether; ++i) scores[first + i] = sums[i];
  }
}

constexpr Index kDoubles = Packet<double>::kSize;

// Adds the vectors at `leaf(tree, row)` to each row's scores, of which as many as fit stay in
// registers for all the trees.
template <class Leaf>
[[gnu::always_inline]] inline void add_leaf_vectors(const Leaf& leaf, Index trees, Index rows,
                                                    Index stride, double* scores) {
  const auto add_columns = [&](Index first, auto size) {
    using Sums = Packet<double, size()>;
    for (Index row = 0; row < rows; ++row) {
      double* own = scores + row * stride + first;
      Sums sums = Sums::load(own);
      for (Index tree = 0; tree < trees; ++tree) sums = sums + Sums::load(leaf(tree, row) + first);
      sums.store(own);
    }
  };
  constexpr int kMaxRegisters = 8;
  for (const Range columns : Range{0, stride}.split(kMaxRegisters * kDoubles)) {
    [&]<int... kLast>(std::integer_sequence<int, kLast...>) {
      ((columns.size() == (kLast + 1) * kDoubles
            ? add_columns(columns.begin, std::integral_constant<int, kLast + 1>{})
            : void()),
       ...);
    }(std::make_integer_sequence<int, kMaxRegisters>{});
  }
}

[[gnu::flatten]] void add_vectors(const double* values, const Index* places, Index count,
                                  Index stride, double* scores) {
  add_leaf_vectors([=](Index tree, Index) { return values + places[tree]; }, count, 1, stride,
                   scores);
}

[[gnu::flatten, gnu::noinline]] void add_tile_vectors(const SweepTrees& trees, Range group,
                                                      const std::uint8_t* leaves, Index rows,
                                                      Index stride, double* scores) {
  const double* values = trees.values;
  const Index* starts = trees.value_starts + group.begin;
  const auto leaf = [=](Index tree, Index row) {
    return values + starts[tree] + leaves[tree * kLeafStride + row] * stride;
  };
  add_leaf_vectors(leaf, group.size(), rows, stride, scores);
}

void sweep(const SweepTrees& trees, Range range, SweepTile tile, Index stride, double* scores) {
  alignas(64) std::array<std::uint8_t, kGroup * kLeafStride> leaves;
  for (const Range group : range.split(kGroup)) {
    for (Index tree = group.begin; tree < group.end; ++tree) {
      const Range steps{trees.step_starts[tree], trees.step_starts[tree + 1]};
      row_sets::with_registers(tile.rows, [&](auto registers) {
        row_sets::find_leaves<registers()>(trees.steps + steps.begin, steps.size(), tile.sets,
                                           &leaves[(tree - group.begin) * kLeafStride]);
      });
    }
    if (stride == 1) {
      add_values(trees, group, leaves.data(), tile.rows, scores);
    } else {
      add_tile_vectors(trees, group, leaves.data(), tile.rows, stride, scores);
    }
  }
}

#ifdef __AVX512F__

// Every slot points to the child that the row would take from there. Following all the pointers at
// once doubles the distance that each covers (Wyllie, 1979), and leaves point to themselves.
[[gnu::flatten]] void descend(const BundledTrees& trees, const std::uint8_t* row,
                              const std::uint64_t* sent_right, std::uint8_t* leaves) {
  constexpr Index kSlots = SplitBundle::kSlots;
  static constexpr auto kLeaves = [] {
    SplitBundle::Bytes bytes{};
    std::iota(bytes.begin(), bytes.end(), kSlots);
    return bytes;
  }();
  const auto bytes = [](const std::uint8_t* at) { return load<__m512i>(at); };
  const std::array quarters{bytes(row), bytes(row + kSlots), bytes(row + 2 * kSlots),
                            bytes(row + 3 * kSlots)};
  const SplitBundle* bundles = trees.bundles;
  const std::uint64_t* roots = trees.roots;
  const auto children = [&](Index b) {
    const SplitBundle& bundle = bundles[b];
    const __m512i lanes = bytes(bundle.lanes.data());
    const __m512i values = _mm512_mask_mov_epi8(
        _mm512_permutex2var_epi8(quarters[0], lanes, quarters[1]), _mm512_movepi8_mask(lanes),
        _mm512_permutex2var_epi8(quarters[2], lanes, quarters[3]));
    const __m512i right = bytes(bundle.right.data());
    return _mm512_mask_mov_epi8(
        _mm512_mask_mov_epi8(bytes(bundle.left.data()), sent_right[b], right),
        _mm512_cmpgt_epi8_mask(values, bytes(bundle.thresholds.data())), right);
  };
  in_register_blocks<8>(trees.count, [&](Index first, auto size) {
    std::array<__m512i, size> next;
    unrolled<size>([&](int b) { next[b] = children(first + b); });
    for (int i = 0; i < trees.doublings; ++i) {
      unrolled<size>([&](int b) {
        next[b] = _mm512_permutex2var_epi8(next[b], next[b], bytes(kLeaves.data()));
      });
    }
    unrolled<size>([&](int b) {
      const __m512i reached = _mm512_maskz_compress_epi8(roots[first + b], next[b]);
      store(leaves, std::bit_cast<Bytes>(reached) - std::int8_t{kSlots});
      leaves += std::popcount(roots[first + b]);
    });
  });
}

constexpr std::nullptr_t advance = nullptr;

#elif defined(__AVX2__) || defined(__ARM_NEON)

constexpr std::nullptr_t descend = nullptr;

// kMissingByte, less 128.
constexpr std::int8_t kMissingLane = 127;
constexpr int kMaxTables = SplitBundle::kMaxLanes / 2 / kTable;

// A plain row has no missing value and is sent right by no set, which halves the work.
template <int kTables, bool kPlain>
[[gnu::flatten]] void advance_with(const StepBundles& trees, const Bytes* given,
                                   const std::uint64_t* sent_right, std::uint8_t* leaves) {
  constexpr int kVectors = SplitBundle::kSlots / kVectorBytes;
  const ByteTable<kTables> lanes(given);
  for (Index g = 0; g < trees.groups; ++g, leaves += SplitBundle::kSlots) {
    std::array<Bytes, kVectors> reached{};
    Vector<std::uint8_t> newest{};
    const Index end = trees.starts[g + 1];
    for (Index b = trees.starts[g]; b < end; ++b) {
      const StepBundle& bundle = trees.bundles[b];
      newest += 1;
      unrolled<kVectors>([&](int v) {
        const auto part = [&](const StepBundle::Bytes& bytes) {
          return load<Bytes>(bytes.data() + v * kVectorBytes);
        };
        const Bytes lane = lanes[part(bundle.places)];
        Lanes passes = lane > part(bundle.thresholds);
        if constexpr (!kPlain) {
          passes &= ~((lane == kMissingLane) & part(trees.missing_left[b]));
          passes |= spread(sent_right[b] >> (v * kVectorBytes));
        }
        reached[v] = replaced(reached[v], part(bundle.from), std::bit_cast<Bytes>(newest), passes);
      });
    }
    unrolled<kVectors>([&](int v) { store(leaves + v * kVectorBytes, reached[v]); });
  }
}

void advance(const StepBundles& trees, const std::uint8_t* row, const std::uint64_t* sent_right,
             bool has_sets, std::uint8_t* leaves) {
  static constexpr auto kByTables = []<int... kLast>(std::integer_sequence<int, kLast...>) {
    return std::array{std::array{advance_with<kLast + 1, false>, advance_with<kLast + 1, true>}...};
  }(std::make_integer_sequence<int, kMaxTables>{});
  const Index count = ceil_div(trees.places, kTable);
  std::array<Bytes, kMaxTables> tables;
  Lanes missing{};
  for (Index t = 0; t < count; ++t) {
    tables[t] = table_of(row + t * kTable) ^ std::int8_t{-128};
    missing |= tables[t] == kMissingLane;
  }
  const bool plain = !has_sets && some_bits(missing) == 0;
  kByTables[count - 1][plain ? 1 : 0](trees, tables.data(), sent_right, leaves);
}

#else
constexpr std::nullptr_t descend = nullptr;
constexpr std::nullptr_t advance = nullptr;
#endif

}  // namespace

ForestLoops forest_loops() {
  return {.rank_sets = rank_sets,
          .test_sets = test_sets,
          .sweep = sweep,
          .add_vectors = add_vectors,
          .doubles_per_register = kDoubles,
          .descend = descend,
          .advance = advance,
          .climb = ranks::climb,
          .rough_ranks = ranks::rough_ranks};
}

}  // namespace condex::simd
