// Runs each hot loop after a scalar loop that does the same work, for neon.py to count their
// instructions. It fails if the two disagree.
//
// The forest's scalar path is the library's own walk. The others are written here, and this file is
// compiled without vectorization.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <numbers>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "data/cuts.hpp"
#include "io/file.hpp"
#include "serving/forest_bundles.hpp"
#include "serving/forest_sweep.hpp"
#include "serving/forest_walk.hpp"
#include "simd/loops.hpp"

// The emulator's log names this function, and so shows where each count starts and ends.
extern "C" [[gnu::noinline]] void count_boundary() { asm volatile("" ::: "memory"); }

namespace condex {
namespace {

using simd::CellWord;
using simd::RowId;

// Each loop is given the output to fill, which starts as `size` zeros.
template <class T>
void compare(const std::string& name, Index items, Index size, double tolerance, const auto& scalar,
             const auto& vector) {
  std::vector<T> expected(size);
  std::vector<T> found(size);
  count_boundary();
  scalar(expected.data());
  count_boundary();
  vector(found.data());
  count_boundary();
  const auto close = [&](T a, T b) { return std::max(a, b) - std::min(a, b) <= tolerance; };
  if (!std::ranges::equal(expected, found, close)) throw std::logic_error(name + " disagrees");
  std::cout << name << '\t' << items << '\n';
}

template <class T>
std::vector<T> uniform(Index size, double limit = 1) {
  std::minstd_rand random(size);
  std::vector<T> values(size);
  const double scale = limit / (std::minstd_rand::max() + 1.0);
  for (T& value : values) value = static_cast<T>(static_cast<double>(random()) * scale);
  return values;
}

// The sums of a bin, as a wide cell lays them out.
struct Sums {
  std::int32_t count;
  std::int32_t gradient;
  std::int64_t curvature;
};

constexpr Index kRows = 2048;
constexpr Index kBins = 255;

std::vector<RowId> all_rows() {
  std::vector<RowId> rows(kRows + simd::kReadAhead);
  std::iota(rows.begin(), rows.begin() + kRows, 0);
  return rows;
}

void fill_histograms() {
  constexpr Index kWidth = simd::kStripWidth;
  const auto rows = all_rows();
  const auto bins = uniform<std::uint8_t>((kRows + simd::kReadAhead) * kWidth, kBins);
  const auto cells = uniform<CellWord>(2 * (kRows + simd::kReadAhead), 1000);
  const auto scalar = [&](CellWord* histogram) {
    for (Index i = 0; i < kRows; ++i) {
      const Index row = rows[i];
      const CellWord first = cells[2 * row];
      const CellWord second = cells[2 * row + 1];
#pragma GCC unroll 16
      for (Index j = 0; j < kWidth; ++j) {
        CellWord* cell = histogram + 2 * (j * simd::kPanelCells + bins[row * kWidth + j]);
        cell[0] += first;
        cell[1] += second;
      }
    }
  };
  const auto vector = [&](CellWord* histogram) {
    std::array<CellWord, 2> total{};
    simd::loops().tree.wide.add_dense({rows.data(), kRows, cells.data()}, bins.data(), kWidth,
                                      histogram, total.data());
  };
  compare<CellWord>("Filling histograms, a value", kRows * kWidth, 2 * kWidth * simd::kPanelCells,
                    0, scalar, vector);
}

void scan_a_histogram() {
  const auto gradients = uniform<std::int32_t>(kBins + simd::kReadAhead, 2000);
  std::vector<Sums> cumulative;
  cumulative.reserve(gradients.size());
  Sums sum{};
  for (const std::int32_t gradient : gradients) {
    sum = {sum.count + 10, sum.gradient + gradient - 1000, sum.curvature + 300};
    cumulative.push_back(sum);
  }
  const Sums all = cumulative[kBins - 1];
  const simd::ScanRules rules{
      all.count, all.gradient, static_cast<std::int32_t>(all.curvature), 20, 1, 1};
  const auto scalar = [&](Index* best_bin) {
    float best = 0;
    for (Index bin = 0; bin < kBins; ++bin) {
      const Sums left = cumulative[bin];
      const Sums right{all.count - left.count, all.gradient - left.gradient,
                       all.curvature - left.curvature};
      if (std::min(left.count, right.count) < rules.min_count) continue;
      if (std::min(left.curvature, right.curvature) < rules.min_curvature) continue;
      const auto score_of = [&](Sums side) {
        const auto gradient = static_cast<float>(side.gradient);
        return gradient * gradient / (static_cast<float>(side.curvature) + rules.l2);
      };
      if (const float score = score_of(left) + score_of(right); score > best) {
        best = score;
        *best_bin = bin;
      }
    }
  };
  const auto vector = [&](Index* best_bin) {
    const std::array<CellWord, 2> base{};
    const auto* cells = reinterpret_cast<const CellWord*>(cumulative.data());
    *best_bin = simd::loops().tree.wide.scan(cells, kBins, base.data(), rules, 0).bin;
  };
  compare<Index>("Searching a histogram, a bin", kBins, 1, 0, scalar, vector);
}

void partition_rows() {
  const auto column = uniform<std::uint8_t>(kRows, kBins);
  const auto goes_right = uniform<std::uint8_t>(kBins, 2);
  const auto given = all_rows();
  auto spare = all_rows();
  const auto scalar = [&](RowId* rows) {
    std::ranges::copy(given, rows);
    Index moved = 0;
    for (Index i = 0; i < kRows; ++i) {
      const RowId row = rows[i];
      rows[i - moved] = spare[moved] = row;
      moved += goes_right[column[row]];
    }
    std::copy_n(spare.data(), moved, rows + kRows - moved);
  };
  const auto vector = [&](RowId* rows) {
    std::ranges::copy(given, rows);
    simd::loops().tree.partition(rows, kRows, column.data(), goes_right.data(), spare.data());
  };
  compare<RowId>("Splitting a leaf, a row", kRows, std::ssize(given), 0, scalar, vector);
}

template <class T>
void kernel_tile(const std::string& name, double tolerance) {
  constexpr Index kPoints = 24;
  constexpr Index kLandmarks = 256;
  constexpr Index kDims = 10;
  const auto points = uniform<T>(kPoints * kDims);
  const auto landmarks = uniform<T>(kLandmarks * kDims);
  const Index panel = simd::kernels<T>().panel;
  std::vector<T> packed(landmarks.size());
  for (Index j = 0; j < kLandmarks; ++j) {
    for (Index f = 0; f < kDims; ++f) {
      packed[(j / panel * kDims + f) * panel + j % panel] = landmarks[j * kDims + f];
    }
  }
  const auto scalar = [&](T* tile) {
    for (Index i = 0; i < kPoints; ++i) {
      for (Index j = 0; j < kLandmarks; ++j) {
        T sum = 0;
        for (Index f = 0; f < kDims; ++f) {
          const T difference = points[i * kDims + f] - landmarks[j * kDims + f];
          sum = std::fma(difference, difference, sum);
        }
        const T r = std::numbers::sqrt3_v<T> * std::sqrt(sum);
        tile[i * kLandmarks + j] = (1 + r) * std::exp(-r);
      }
    }
  };
  const auto vector = [&](T* tile) {
    simd::kernels<T>().kernel(simd::KernelShape::matern32, points.data(),
                              {packed.data(), kLandmarks, kDims}, {tile, kPoints, kLandmarks});
  };
  compare<T>(name, kPoints * kLandmarks, kPoints * kLandmarks, tolerance, scalar, vector);
}

void serve_a_forest(const Model& model) {
  constexpr Index kBatch = simd::kTileRows;
  constexpr Index kSingles = 32;
  const auto& forest = model.only_term<Forest>();
  const ForestInputs inputs(forest, forest.trees);
  const ForestWalk walk(inputs);
  const ForestRulers rulers(inputs);
  const ForestSweep sweep(rulers);
  const auto bundles = ForestBundles::of(rulers);
  const Index width = model.schema().width();
  const auto values = uniform<double>(kBatch * width);
  const Table table{kBatch, width, DenseMatrix{{values.data(), Precision::float64}, width, 1}};
  const Rows rows(table, model.schema());

  const auto batch = [&](const auto& engine) {
    return [&](double* scores) { engine.add_block(rows, rows.all(), scores); };
  };
  compare<double>("A forest's batch, a row", kBatch, kBatch, 0, batch(walk), batch(sweep));
  const auto singly = [&](const auto& engine) {
    return [&](double* scores) {
      for (Index i = 0; i < kSingles; ++i) {
        Scratch scratch;
        engine.add_row(&values[i * width], scores + i, scratch);
      }
    };
  };
  compare<double>("One row of a forest", kSingles, kSingles, 0, singly(walk), singly(*bundles));
}

}  // namespace
}  // namespace condex

int main(int count, char** arguments) try {
  using namespace condex;
  if (count != 2) throw std::invalid_argument("give the file of a forest on numeric columns");
  simd::loops();  // Choosing the instruction set is not to be counted.
  fill_histograms();
  scan_a_histogram();
  partition_rows();
  kernel_tile<float>("Kernel tile in float32, a value", 1e-6);
  kernel_tile<double>("Kernel tile in float64, a value", 1e-14);
  serve_a_forest(load(arguments[1]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
