#include <algorithm>
#include <array>
#include <bit>
#include <limits>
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

// Sums in four lanes whatever the instruction set, so that their bits do not depend on it.
template <int kWords>
Magnitudes round_cells(const double* gradients, const double* curvatures, Index count,
                       Rounding rounding, CellWord* cells) {
  using Doubles = Vector<double>;
  using Words = Vector<CellWord>;
  constexpr Index kSize = sizeof(Doubles) / sizeof(double);
  constexpr Index kParts = 4 / kSize;
  // Adding this leaves the nearest integer in the low bits of the mantissa.
  constexpr double kRounder = 0x1.8p52;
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

template <int kWords, int kWidth>
void add_panel(RowList list, const std::uint8_t* bins, Index stride, CellWord* histogram,
               CellWord* total) {
  Cell<kWords> sum{};
  for (Index i = 0; i < list.size; ++i) {
    const Index ahead = list.rows[i + kReadAhead];
    __builtin_prefetch(bins + ahead * stride);
    __builtin_prefetch(list.cells + ahead * kWords);
    const Index row = list.rows[i];
    const auto cell = load<Cell<kWords>>(list.cells + row * kWords);
    const std::uint8_t* bin = bins + row * stride;
    sum += cell;
#pragma GCC unroll 32
    for (Index j = 0; j < kWidth; ++j) {
      add_to(histogram + j * kPanelCells * kWords + Index{bin[j]} * kWords, cell);
    }
  }
  add_to(total, sum);
}

template <int kWords>
void add_dense(RowList list, const std::uint8_t* bins, Index stride, Index width,
               CellWord* histogram, CellWord* total) {
  static constexpr auto kByWidth = []<int... kWidths>(std::integer_sequence<int, kWidths...>) {
    return std::array{add_panel<kWords, kWidths>...};
  }(std::make_integer_sequence<int, kPanelWidth + 1>{});
  kByWidth[width](list, bins, stride, histogram, total);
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

// The even or odd lanes of two vectors, in the order that needs no shuffle across 16-byte halves.
template <int kFirst>
[[gnu::always_inline]] inline Ints every_other(Ints first, Ints second) {
  const auto a = std::bit_cast<Floats>(first);
  const auto b = std::bit_cast<Floats>(second);
  constexpr int k = kFirst;
#ifdef __AVX2__
  return std::bit_cast<Ints>(
      __builtin_shufflevector(a, b, k, k + 2, k + 8, k + 10, k + 4, k + 6, k + 12, k + 14));
#else
  return std::bit_cast<Ints>(__builtin_shufflevector(a, b, k, k + 2, k + 4, k + 6));
#endif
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
  const std::int32_t low_count = rules.least_count - base_count - 1;
  const std::int32_t high_count = rules.count - base_count - rules.least_count + 1;
  const std::int32_t low_curvature = rules.least_curvature - 1;
  const float share = 1 / (static_cast<float>(rules.curvature) + 2 * rules.l2);

  Ints bin = load_fields<kWords>(kPlaces.data()).count;
  Floats best = Floats{} + floor;
  Ints best_bin = Ints{} - 1;
  for (Index first = 0; first < bins; first += kLanes, bin += std::int32_t{kLanes}) {
    const Fields cells = load_fields<kWords>(cumulative + first * kWords);
    const Ints left = cells.curvature + base_curvature;
    const Ints right = rules.curvature - left;
    const Ints gradient = cells.gradient + base_gradient;
    const Floats a = (to_floats(left) + rules.l2) * share;
    const Floats b = (to_floats(right) + rules.l2) * share;
    const Floats contrast = to_floats(gradient) * b - to_floats(rules.gradient - gradient) * a;
    const Floats score = contrast * contrast / (a * b);
    Ints better = (score > best) & (cells.count > low_count) & (cells.count < high_count) &
                  (bin < static_cast<std::int32_t>(bins));
    if constexpr (kWords == 2) better &= (left > low_curvature) & (right > low_curvature);
    // Scores are not negative, so they compare as their bits do.
    const auto raise = [&](Ints old, Ints next) {
      return old > (next & better) ? old : next & better;
    };
    best = std::bit_cast<Floats>(raise(std::bit_cast<Ints>(best), std::bit_cast<Ints>(score)));
    best_bin = raise(best_bin + 1, bin + 1) - 1;
  }
  CellWord any = 0;
  for (const CellWord word : std::bit_cast<std::array<CellWord, kLanes / 2>>(~best_bin))
    any |= word;
  if (any == 0) return {floor, -1};
  CellWord top = 0;
  for (Index i = 0; i < kLanes; ++i) {
    const auto bits = static_cast<CellWord>(std::bit_cast<Ints>(best)[i]);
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

// Each row is written to both sides, and only the side that it belongs to advances.
Index partition(RowId* rows, Index size, const std::uint8_t* column, const std::uint8_t* goes_right,
                RowId* spare) {
  Index moved = 0;
#pragma GCC unroll 4
  for (Index i = 0; i < size; ++i) {
    const RowId row = rows[i];
    rows[i - moved] = row;
    spare[moved] = row;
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
  return {round_cells<kWords>, add_dense<kWords>, add_sparse<kWords>, scan<kWords>};
}

}  // namespace

TreeLoops tree_loops() {
  return {cell_loops<1>(), cell_loops<2>(), add, subtract, partition, sort_distinct};
}

}  // namespace condex::simd
