#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>
#include <utility>

#include "simd/loops/table.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd {
namespace {

using Ints = Vector<std::int32_t>;
using Floats = Vector<float>;
constexpr Index kLanes = kVectorBytes / sizeof(float);

template <int kWords>
using Cell = std::conditional_t<kWords == 1, CellWord, Vector<CellWord, 16>>;

template <class C>
[[gnu::always_inline]] inline void add_to(CellWord* target, C cell) {
  store(target, load<C>(target) + cell);
}

#ifdef __ARM_NEON
// GCC copies sixteen bytes as a pair of integers, which allows only short offsets.
[[gnu::always_inline]] inline void add_to(CellWord* target, Cell<2> cell) {
  vst1q_u64(target, vaddq_u64(vld1q_u64(target), std::bit_cast<uint64x2_t>(cell)));
}
#endif

// Sums in four lanes whatever the instruction set, so that their bits do not depend on it.
template <int kWords>
Magnitudes round_cells(const double* gradients, const double* curvatures, Index count,
                       Rounding rounding, CellWord* cells) {
  using Doubles = Vector<double, std::min<Index>(kVectorBytes, 32)>;
  using Words = Vector<CellWord, sizeof(Doubles)>;
  constexpr Index kSize = sizeof(Doubles) / sizeof(double);
  constexpr Index kParts = 4 / kSize;
  Words dither;
  for (Index i = 0; i < kSize; ++i) dither[i] = rounding.dither + i * Rounding::kDitherStep;
  std::array<Doubles, kParts> sizes{};
  std::array<Doubles, kParts> squares{};
  std::array<Doubles, kParts> curvature{};
  for (Index i = 0; i < count;) {
    for (Index part = 0; part < kParts; ++part, i += kSize) {
      const Doubles noise =
          std::bit_cast<Doubles>((dither >> 12U) | std::bit_cast<CellWord>(1.0)) - 1.5;
      dither += kSize * Rounding::kDitherStep;
      const auto rounded = [&](Doubles x) { return std::bit_cast<Words>(x + noise + kRounder); };
      const auto g = load<Doubles>(gradients + i);
      sizes[part] += std::bit_cast<Doubles>(std::bit_cast<Words>(g) & (~CellWord{0} >> 1U));
      squares[part] += g * g;
      const Words first = (rounded(g * rounding.gradient_scale) << 32U) | 1U;
      if constexpr (kWords == 1) {
        store(cells + i, first);
      } else {
        const auto h = load<Doubles>(curvatures + i);
        curvature[part] += h;
        const Words second = rounded(h * rounding.curvature_scale) & 0xffffffffU;
        for (Index j = 0; j < kSize; ++j) store(cells + 2 * (i + j), Cell<2>{first[j], second[j]});
      }
    }
  }
  Magnitudes total;
  for (Index i = 0; i < 4; ++i) {
    total.gradient += sizes[i / kSize][i % kSize];
    total.squared_gradient += squares[i / kSize][i % kSize];
    total.curvature += curvature[i / kSize][i % kSize];
  }
  return total;
}

// Adds kWidth of a panel's slots, whose rows lie `stride` apart.
template <int kWords, int kWidth>
void add_strip(RowList list, const std::uint8_t* bins, Index stride, CellWord* histogram,
               CellWord* total) {
  // Whole words, which leave the load units to the histogram.
  using Bins = std::array<std::uint64_t, kStripWidth / 8>;
  // The rows of a small leaf lie far apart, and a row's bins may straddle two cache lines.
  constexpr Index kAhead = 48;
  const auto prefetch = [&](Index row) __attribute__((always_inline)) {
    __builtin_prefetch(bins + row * stride);
    __builtin_prefetch(bins + row * stride + sizeof(Bins) - 1);
    __builtin_prefetch(list.cells + row * kWords);
  };
  for (Index i = 0; i < std::min(kAhead, list.size); ++i) prefetch(list.rows[i]);
  Cell<kWords> sum{};
  // Each row is read a turn early, so that its loads do not queue behind the additions.
  auto next_cell = load<Cell<kWords>>(list.cells + Index{list.rows[0]} * kWords);
  auto next_words = load<Bins>(bins + Index{list.rows[0]} * stride);
  for (Index i = 0; i < list.size; ++i) {
    prefetch(list.rows[std::min(i + kAhead, list.size)]);
    const Index next = list.rows[i + 1];
    const auto cell = std::exchange(next_cell, load<Cell<kWords>>(list.cells + next * kWords));
    Bins words = std::exchange(next_words, load<Bins>(bins + next * stride));
    sum += cell;
#pragma GCC unroll 32
    for (Index j = 0; j < kWidth; ++j) {
      const Index bin = words[j / 8] & 255U;
      words[j / 8] >>= 8U;
      asm("" : "+r"(words[j / 8]));  // One shift for each bin, and no copy of the word.
#ifdef __ARM_NEON
      // Leaves the constant to the load and the store, where GCC would add it to the bin.
      CellWord* in_first_feature = histogram + bin * kWords;
      asm("" : "+r"(in_first_feature));
      add_to(in_first_feature + j * kPanelCells * kWords, cell);
#else
      add_to(histogram + j * kPanelCells * kWords + bin * kWords, cell);
#endif
    }
  }
  add_to(total, sum);
}

// A run of rows comes from memory for the first strip, and is still in the cache for the others.
template <int kWords>
void add_dense(RowList list, const std::uint8_t* bins, Index width, CellWord* histogram,
               CellWord* total) {
  static constexpr auto kByWidth = []<int... kWidths>(std::integer_sequence<int, kWidths...>) {
    return std::array{add_strip<kWords, kWidths>...};
  }(std::make_integer_sequence<int, kStripWidth + 1>{});
  if (width <= kStripWidth) return kByWidth[width](list, bins, width, histogram, total);
  constexpr Index kRun = 1536;
  const Index strips = ceil_div(width, kStripWidth);
  std::array<CellWord, kWords> repeated_total{};
  for (const Range run : Range{0, list.size}.split(kRun)) {
    for (Index s = 0; s < strips; ++s) {
      const Range slots{width * s / strips, width * (s + 1) / strips};
      kByWidth[slots.size()]({list.rows + run.begin, run.size(), list.cells}, bins + slots.begin,
                             width, histogram + slots.begin * kPanelCells * kWords,
                             s == 0 ? total : repeated_total.data());
    }
  }
}

template <int kWords>
void add_sparse(RowList list, SparsePanel panel, CellWord* histogram, CellWord* total) {
  Cell<kWords> sum{};
  for (Index i = 0; i < list.size; ++i) {
    __builtin_prefetch(panel.row_starts + list.rows[i + kReadAhead]);
    __builtin_prefetch(list.cells + Index{list.rows[i + kReadAhead]} * kWords);
    __builtin_prefetch(panel.cells + panel.row_starts[list.rows[i + kReadAhead / 3]]);
    const Index row = list.rows[i];
    const auto cell = load<Cell<kWords>>(list.cells + row * kWords);
    sum += cell;
    const std::uint32_t* const end = panel.cells + panel.row_starts[row + 1];
    for (const std::uint32_t* at = panel.cells + panel.row_starts[row]; at != end; ++at) {
      add_to(histogram + Index{*at} * kWords, cell);
    }
  }
  add_to(total, sum);
}

// The histograms of a wide table do not fit in the cache, and are passed over in stretches too
// short for the processor to fetch ahead. So each loop asks for the cells of a feature that is yet
// to come.
template <int kWords>
[[gnu::always_inline]] inline void prefetch_later(const CellWord* cell) {
  __builtin_prefetch(cell + 2 * kPanelCells * kWords, 1);
}

template <int kWords>
void accumulate(const CellWord* bins, Index count, Index skipped, const CellWord* total,
                CellWord* out) {
  Cell<kWords> sum{};
#pragma GCC unroll 4
  for (Index bin = 0; bin < skipped; ++bin) {
    prefetch_later<kWords>(out + bin * kWords);
    sum += load<Cell<kWords>>(bins + bin * kWords);
    store(out + bin * kWords, sum);
  }
  sum = load<Cell<kWords>>(total);
#pragma GCC unroll 4
  for (Index bin = count - 1; bin >= skipped; --bin) {
    prefetch_later<kWords>(out + (count - 1 + skipped - bin) * kWords);
    store(out + bin * kWords, sum);
    sum -= load<Cell<kWords>>(bins + bin * kWords);
  }
}

// The even or odd lanes of two vectors, in the order that needs no shuffle across 16-byte parts.
template <int kFirst>
[[gnu::always_inline]] inline Ints every_other(Ints first, Ints second) {
  const auto a = std::bit_cast<Floats>(first);
  const auto b = std::bit_cast<Floats>(second);
  return [&]<Index... kLane>(std::integer_sequence<Index, kLane...>) {
    return std::bit_cast<Ints>(__builtin_shufflevector(
        a, b, (kLane / 4 * 4 + kLane / 2 % 2 * kLanes + kLane % 2 * 2 + kFirst)...));
  }(std::make_integer_sequence<Index, kLanes>{});
}

struct Fields {
  Ints count;
  Ints gradient;
  Ints curvature;
};

// The fields of kLanes cells, all in the same shuffled order.
template <int kWords>
[[gnu::always_inline]] inline Fields load_fields(const CellWord* cells) {
  const auto part = [&](Index i) { return load<Ints>(cells + i * kLanes / 2); };
  const Ints even = every_other<0>(part(0), part(1));
  const Ints odd = every_other<1>(part(0), part(1));
  if constexpr (kWords == 1) return {even, odd, even};
  const Ints more_even = every_other<0>(part(2), part(3));
  const Ints more_odd = every_other<1>(part(2), part(3));
  return {every_other<0>(even, more_even), every_other<0>(odd, more_odd),
          every_other<1>(even, more_even)};
}

Ints larger(Ints a, Ints b) { return a > b ? a : b; }
Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

template <int kWords>
ScanResult scan(const CellWord* cumulative, Index bins, const CellWord* base,
                const ScanRules& rules, float floor) {
  static constexpr auto kPlaces = [] {
    std::array<CellWord, kLanes * kWords> cells{};
    for (Index i = 0; i < kLanes; ++i) cells[i * kWords] = i;
    return cells;
  }();
  const auto base_count = static_cast<std::int32_t>(base[0]);
  const auto base_gradient = static_cast<std::int32_t>(base[0] >> 32U);
  const auto base_curvature = static_cast<std::int32_t>(base[kWords - 1]);
  // The bounds on the cumulative cells themselves, both exclusive.
  const std::int32_t low_count = rules.min_count - base_count - 1;
  const std::int32_t high_count = rules.count - base_count - rules.min_count + 1;
  const std::int32_t low_curvature = rules.min_curvature - 1;
  const float share = 1 / (static_cast<float>(rules.curvature) + 2 * rules.l2);

  Ints bin = load_fields<kWords>(kPlaces.data()).count;
  // Scores are not negative, so they compare as their bits do.
  Ints best = std::bit_cast<Ints>(Floats{} + floor);
  Ints best_bin = Ints{} - 1;
  for (Index first = 0; first < bins; first += kLanes, bin += std::int32_t{kLanes}) {
    for (Index i = 0; i < kLanes; i += 8 / kWords) {
      prefetch_later<kWords>(cumulative + (first + i) * kWords);
    }
    const Fields cells = load_fields<kWords>(cumulative + first * kWords);
    const Ints left = cells.curvature + base_curvature;
    const Ints right = rules.curvature - left;
    const Ints gradient = cells.gradient + base_gradient;
    const Floats a = (to_floats(left) + rules.l2) * share;
    const Floats b = (to_floats(right) + rules.l2) * share;
    const Floats contrast = to_floats(gradient) * b - to_floats(rules.gradient - gradient) * a;
    const Floats score = contrast * contrast / (a * b);
    Ints allowed = (cells.count > low_count) & (cells.count < high_count) &
                   (bin < static_cast<std::int32_t>(bins));
    if constexpr (kWords == 2) allowed &= (left > low_curvature) & (right > low_curvature);
    const Ints bits = std::bit_cast<Ints>(score) & allowed;
    best_bin = larger(best_bin, bin | ~(bits > best));
    best = larger(best, bits);
  }
  CellWord any = 0;
  for (const CellWord word : std::bit_cast<std::array<CellWord, kLanes / 2>>(~best_bin))
    any |= word;
  if (any == 0) return {floor, -1};
  CellWord top = 0;
  for (Index i = 0; i < kLanes; ++i) {
    const auto bits = static_cast<CellWord>(best[i]);
    top = std::max(top, bits << 32U | ~static_cast<std::uint32_t>(best_bin[i]));
  }
  return {std::bit_cast<float>(static_cast<std::uint32_t>(top >> 32U)),
          static_cast<std::int32_t>(~top)};
}

void add(const CellWord* a, const CellWord* b, Index words, CellWord* out) {
  for (Index i = 0; i < words; ++i) out[i] = a[i] + b[i];
}

void subtract(const CellWord* a, const CellWord* b, Index words, CellWord* out) {
  for (Index i = 0; i < words; ++i) out[i] = a[i] - b[i];
}

// Writes the eight rows that have a zero bit in `goes_right` to `left` and the others to `right`.
// Both may get more rows after those.
[[gnu::always_inline]] inline void deal(const RowId* rows, unsigned goes_right, RowId* left,
                                        RowId* right) {
  using Places = std::array<std::uint16_t, 8>;
  // For each mask, the two bytes of each row that it picks.
  alignas(16) static constexpr auto kPicks = [] {
    std::array<Places, 256> picks{};
    for (unsigned mask = 0; mask < picks.size(); ++mask) {
      for (unsigned row = 0, place = 0; row < 8; ++row) {
        if ((mask >> row & 1U) != 0) picks[mask][place++] = 0x0202 * row + 0x0100;
      }
    }
    return picks;
  }();
#ifdef __AVX2__
  const auto all = load<__m128i>(rows);
  store(left, _mm_shuffle_epi8(all, load<__m128i>(&kPicks[goes_right ^ 255U])));
  store(right, _mm_shuffle_epi8(all, load<__m128i>(&kPicks[goes_right])));
#elif defined(__ARM_NEON)
  const auto all = load<uint8x16_t>(rows);
  store(left, vqtbl1q_u8(all, load<uint8x16_t>(&kPicks[goes_right ^ 255U])));
  store(right, vqtbl1q_u8(all, load<uint8x16_t>(&kPicks[goes_right])));
#else
  const auto all = load<Places>(rows);
  for (int i = 0; i < 8; ++i) left[i] = all[kPicks[goes_right ^ 255U][i] >> 9U];
  for (int i = 0; i < 8; ++i) right[i] = all[kPicks[goes_right][i] >> 9U];
#endif
}

// The sides of many rows are looked up before any is moved: a load can stall behind a store whose
// address is not yet known.
Index partition(RowId* rows, Index size, const std::uint8_t* column, const std::uint8_t* goes_right,
                RowId* spare) {
  constexpr Index kGroups = 64;
  std::array<unsigned, kGroups> masks;
  Index moved = 0;
  Index i = 0;
  while (size - i >= 8) {
    const Index groups = std::min(kGroups, (size - i) / 8);
    for (Index g = 0; g < groups; ++g) {
      unsigned mask = 0;
#pragma GCC unroll 8
      for (Index j = 7; j >= 0; --j) {
        mask = 2 * mask + goes_right[column[rows[i + 8 * g + j]]];
        asm("" : "+r"(mask));  // Keeps the compiler from gathering into vectors, which is slower.
      }
      masks[g] = mask;
    }
    for (Index g = 0; g < groups; ++g, i += 8) {
      deal(rows + i, masks[g], rows + i - moved, spare + moved);
      moved += std::popcount(masks[g]);
    }
  }
  for (; i < size; ++i) {
    const RowId row = rows[i];
    rows[i - moved] = spare[moved] = row;
    moved += goes_right[column[row]];
  }
  std::copy_n(spare, moved, rows + size - moved);
  return size - moved;
}

void sort_distinct(const std::int32_t* keys, Index count, std::int32_t* sorted) {
  for (Index first = 0; first < count; first += kLanes) {
    const auto some = load<Ints>(keys + first);
    Ints below{};
    for (Index i = 0; i < count; ++i) below -= some > keys[i];
    for (Index i = 0; i < std::min(kLanes, count - first); ++i) sorted[below[i]] = some[i];
  }
}

template <int kWords>
CellLoops cell_loops() {
  return {round_cells<kWords>, add_dense<kWords>, add_sparse<kWords>, accumulate<kWords>,
          scan<kWords>};
}

}  // namespace

TreeLoops tree_loops() {
  return {cell_loops<1>(), cell_loops<2>(), add, subtract, partition, sort_distinct};
}

}  // namespace condex::simd
