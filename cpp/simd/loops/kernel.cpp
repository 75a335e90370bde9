#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "simd/loops/packet.hpp"
#include "simd/loops/table.hpp"

namespace condex::simd {
namespace {

constexpr int kPacketsPerPanel = 2;
template <class T>
constexpr Index kPanel = kPacketsPerPanel * Packet<T>::kSize;

// A block of sums that the compiler keeps in registers.
template <class T, int kRows, int kColumns>
using Registers = std::array<std::array<Packet<T>, kColumns>, kRows>;

// Calls `step(0)`, ..., `step(kCount - 1)` with no loop left.
template <int kCount, class Step>
[[gnu::always_inline]] inline void unrolled(const Step& step) {
#pragma GCC unroll 16
  for (int i = 0; i < kCount; ++i) step(i);
}

template <class T, int kPoints, int kPanels>
[[gnu::always_inline]] inline void distance_block(const T* points, const T* panels, Index dims,
                                                  T* out, Index stride) {
  using P = Packet<T>;
  constexpr int kPackets = kPanels * kPacketsPerPanel;
  Registers<T, kPoints, kPackets> sums{};
  for (Index f = 0; f < dims; ++f) {
    unrolled<kPoints>([&](int i) {
      const P x = P::broadcast(points + i * dims + f);
      unrolled<kPackets>([&](int j) {
        const T* panel = panels + (j / kPacketsPerPanel * dims + f) * kPanel<T>;
        const P difference = x - P::load(panel + j % kPacketsPerPanel * P::kSize);
        sums[i][j] = multiply_add(difference, difference, sums[i][j]);
      });
    });
  }
  unrolled<kPoints>([&](int i) {
    unrolled<kPackets>([&](int j) { sums[i][j].store(out + i * stride + j * P::kSize); });
  });
}

template <class T>
[[gnu::flatten]] void squared_distances(const T* points, PackedPoints<T> landmarks,
                                        KernelTile<T> tile) {
  const Index dims = landmarks.dims;
  in_register_blocks<4>(tile.points, [&](Index i, auto height) {
    // Eight independent sums hide the latency of a multiply-add.
    in_register_blocks<4 / height>(landmarks.count / kPanel<T>, [&](Index panel, auto width) {
      distance_block<T, decltype(height)::value, width>(
          points + i * dims, landmarks.data + panel * kPanel<T> * dims, dims,
          tile.values + i * tile.landmarks + panel * kPanel<T>, tile.landmarks);
    });
  });
}

// exp(-rate · x). x is capped, for the polynomial beside it too, where the kernel is far below
// rounding but its products are not yet denormal, which would be slow.
template <class T>
struct Decay {
  static constexpr double kCap = std::is_same_v<T, float> ? 30 : 100;

  Packet<T> x;
  Packet<T> value;

  Decay(Packet<T> argument, double rate)
      : x(min(argument, Packet<T>::all(kCap / rate))), value(exp_times(x, -rate)) {}
};

constexpr double kRoot3 = std::numbers::sqrt3;
constexpr double kRoot5 = 2 * std::numbers::phi - 1;

template <class T>
struct Matern12 {
  using P = Packet<T>;
  static P kernel(P u) { return Decay(sqrt(u), 1).value; }
  static P slope(P u) {
    const Decay decay(sqrt(u), 1);
    return where_less(P::all(0), u, P::all(-0.5) * decay.value / decay.x);
  }
};

template <class T>
struct Matern32 {
  using P = Packet<T>;
  static P kernel(P u) {
    const Decay decay(sqrt(u), kRoot3);
    return multiply_add(decay.x, P::all(kRoot3), P::all(1)) * decay.value;
  }
  static P slope(P u) { return P::all(-1.5) * Decay(sqrt(u), kRoot3).value; }
};

template <class T>
struct Matern52 {
  using P = Packet<T>;
  static P kernel(P u) {
    const Decay decay(sqrt(u), kRoot5);
    const P inner = multiply_add(decay.x, P::all(5.0 / 3), P::all(kRoot5));
    return multiply_add(decay.x, inner, P::all(1)) * decay.value;
  }
  static P slope(P u) {
    const Decay decay(sqrt(u), kRoot5);
    return P::all(-5.0 / 6) * multiply_add(decay.x, P::all(kRoot5), P::all(1)) * decay.value;
  }
};

template <class T>
struct Rbf {
  using P = Packet<T>;
  static P kernel(P u) { return Decay(u, 0.5).value; }
  static P slope(P u) { return P::all(-0.5) * kernel(u); }
};

template <class T, class Visitor>
void with_shape(KernelShape shape, const Visitor& visit) {
  switch (shape) {
    case KernelShape::matern12:
      return visit(Matern12<T>{});
    case KernelShape::matern32:
      return visit(Matern32<T>{});
    case KernelShape::matern52:
      return visit(Matern52<T>{});
    case KernelShape::rbf:
      return visit(Rbf<T>{});
  }
}

template <class T, auto kFunction>
[[gnu::flatten]] void transform(KernelTile<T> tile) {
  using P = Packet<T>;
  in_register_blocks<2>(tile.points * tile.landmarks / P::kSize, [&](Index first, auto size) {
    T* values = tile.values + first * P::kSize;
    unrolled<size>(
        [&](int j) { kFunction(P::load(values + j * P::kSize)).store(values + j * P::kSize); });
  });
}

template <class T>
void kernel(KernelShape shape, KernelTile<T> tile) {
  with_shape<T>(shape, [&]<class Shape>(Shape) { transform<T, Shape::kernel>(tile); });
}

template <class T>
void slope(KernelShape shape, KernelTile<T> tile) {
  with_shape<T>(shape, [&]<class Shape>(Shape) { transform<T, Shape::slope>(tile); });
}

// Coefficients are large and cancel, so only short runs are summed in T; the runs add up in double.
template <class T, int kPoints, int kOutputs>
void combine_block(const T* values, const T* coefficients, Index landmarks, Index outputs,
                   double* scores) {
  using P = Packet<T>;
  constexpr Index kRun = 16 * P::kSize;
  for (Index start = 0; start < landmarks; start += kRun) {
    Registers<T, kPoints, kOutputs> sums{};
    for (Index j = start; j < std::min(landmarks, start + kRun); j += P::kSize) {
      unrolled<kPoints>([&](int i) {
        const P value = P::load(values + i * landmarks + j);
        unrolled<kOutputs>([&](int c) {
          sums[i][c] = multiply_add(value, P::load(coefficients + c * landmarks + j), sums[i][c]);
        });
      });
    }
    unrolled<kPoints>([&](int i) {
      unrolled<kOutputs>([&](int c) { scores[i * outputs + c] += sums[i][c].sum(); });
    });
  }
}

template <class T>
[[gnu::flatten]] void combine(KernelTile<T> tile, const T* coefficients, Index outputs,
                              double* scores) {
  in_register_blocks<4>(tile.points, [&](Index i, auto height) {
    in_register_blocks<2>(outputs, [&](Index c, auto width) {
      combine_block<T, decltype(height)::value, width>(
          tile.values + i * tile.landmarks, coefficients + c * tile.landmarks, tile.landmarks,
          outputs, scores + i * outputs + c);
    });
  });
}

template <class T, int kPackets, int kOutputs>
void scatter_block(KernelTile<T> tile, const T* weights, Index outputs, double* sums) {
  using P = Packet<T>;
  Registers<T, kOutputs, kPackets> block{};
  for (Index i = 0; i < tile.points; ++i) {
    unrolled<kOutputs>([&](int c) {
      const P weight = P::broadcast(weights + i * outputs + c);
      unrolled<kPackets>([&](int j) {
        const P value = P::load(tile.values + i * tile.landmarks + j * P::kSize);
        block[c][j] = multiply_add(value, weight, block[c][j]);
      });
    });
  }
  unrolled<kOutputs>([&](int c) {
    std::array<T, kPackets * P::kSize> lanes;
    unrolled<kPackets>([&](int j) { block[c][j].store(lanes.data() + j * P::kSize); });
    for (std::size_t j = 0; j < lanes.size(); ++j) sums[c * tile.landmarks + j] += lanes[j];
  });
}

template <class T>
[[gnu::flatten]] void scatter(KernelTile<T> tile, const T* weights, Index outputs, double* sums) {
  constexpr Index kSize = Packet<T>::kSize;
  in_register_blocks<4>(tile.landmarks / kSize, [&](Index packet, auto height) {
    const KernelTile<T> columns{tile.values + packet * kSize, tile.points, tile.landmarks};
    in_register_blocks<2>(outputs, [&](Index c, auto width) {
      scatter_block<T, decltype(height)::value, width>(columns, weights + c, outputs,
                                                       sums + c * tile.landmarks + packet * kSize);
    });
  });
}

// Finds the run that holds the minimum with vector instructions, then searches that run alone.
template <class T>
void smallest(KernelTile<T> tile, Index* positions) {
  using P = Packet<T>;
  constexpr Index kRun = 8 * P::kSize;
  for (Index i = 0; i < tile.points; ++i) {
    const T* row = tile.values + i * tile.landmarks;
    Range best_run{0, 1};
    T best = row[0];
    for (Index start = 0; start < tile.landmarks; start += kRun) {
      const Range run{start, std::min(tile.landmarks, start + kRun)};
      P least = P::load(row + start);
      for (Index j = start + P::kSize; j < run.end; j += P::kSize) {
        least = min(least, P::load(row + j));
      }
      if (const T value = least.smallest(); value < best) {
        best = value;
        best_run = run;
      }
    }
    positions[i] = std::find(row + best_run.begin, row + best_run.end - 1, best) - row;
  }
}

}  // namespace

template <class T>
KernelLoops<T> kernel_loops() {
  return {kPanel<T>,  squared_distances<T>, kernel<T>,  slope<T>,
          combine<T>, scatter<T>,           smallest<T>};
}

template KernelLoops<float> kernel_loops();
template KernelLoops<double> kernel_loops();

}  // namespace condex::simd
