#include <algorithm>
#include <array>
#include <numbers>
#include <type_traits>
#include <utility>

#include "simd/loops/mahalanobis.hpp"
#include "simd/loops/packet.hpp"
#include "simd/loops/table.hpp"
#include "simd/loops/vector.hpp"

namespace condex::simd {
namespace {

constexpr int kPacketsPerPanel = 2;
template <class T>
constexpr Index kPanel = kPacketsPerPanel * Packet<T>::kSize;

// A block of sums that the compiler keeps in registers.
template <class T, int kRows, int kColumns>
using Registers = std::array<std::array<Packet<T>, kColumns>, kRows>;

// What is summed over the coordinates of a point and a landmark.
enum class Summand : std::uint8_t {
  squared_difference,
  absolute_difference,
  product,
  expanded_square
};

template <Summand kSummand, class P>
[[gnu::always_inline]] inline P accumulate(P x, P z, P sum) {
  if constexpr (kSummand == Summand::product || kSummand == Summand::expanded_square)
    return multiply_add(x, z, sum);
  const P difference = x - z;
  if constexpr (kSummand == Summand::absolute_difference) return sum + abs(difference);
  return multiply_add(difference, difference, sum);
}

template <class T>
[[gnu::always_inline]] inline T squared_norm(const T* point, Index dims) {
  using P = Packet<T>;
  const Index whole = dims - dims % P::kSize;
  P lanes = P::all(0);
  for (Index f = 0; f < whole; f += P::kSize) {
    lanes = multiply_add(P::load(point + f), P::load(point + f), lanes);
  }
  T sum = lanes.sum();
  for (Index f = whole; f < dims; ++f) sum += point[f] * point[f];
  return sum;
}

// Some points against kPanels panels from `first` on. Only an expanded square reads the points'
// squared `norms`.
template <class T, Summand kSummand, int kPoints, int kPanels>
[[gnu::always_inline]] inline void coordinate_block(const T* points, const T* norms,
                                                    PackedPoints<T> landmarks, Index first,
                                                    T* out) {
  using P = Packet<T>;
  constexpr int kPackets = kPanels * kPacketsPerPanel;
  constexpr bool kExpanded = kSummand == Summand::expanded_square;
  const Index dims = landmarks.dims;
  const Index panel_size = (kExpanded ? dims + 1 : dims) * kPanel<T>;
  const T* panels = (kExpanded ? landmarks.expanded : landmarks.data) + first * panel_size;
  const auto coordinates = [&](int j, Index f) {
    return P::load(panels + j / kPacketsPerPanel * panel_size + f * kPanel<T> +
                   j % kPacketsPerPanel * P::kSize);
  };
  Registers<T, kPoints, kPackets> sums{};
  if constexpr (kExpanded) {
    unrolled<kPoints>([&](int i) {
      unrolled<kPackets>(
          [&](int j) { sums[i][j] = P::broadcast(norms + i) + coordinates(j, dims); });
    });
  }
  for (Index f = 0; f < dims; ++f) {
    unrolled<kPoints>([&](int i) {
      const P x = P::broadcast(points + i * dims + f);
      unrolled<kPackets>(
          [&](int j) { sums[i][j] = accumulate<kSummand>(x, coordinates(j, f), sums[i][j]); });
    });
  }
  unrolled<kPoints>([&](int i) {
    unrolled<kPackets>([&](int j) {
      // Rounding can take an expanded square below zero.
      (kExpanded ? max(sums[i][j], P::all(0)) : sums[i][j])
          .store(out + i * landmarks.count + first * kPanel<T> + j * P::kSize);
    });
  });
}

template <class T, Summand kSummand>
[[gnu::flatten, gnu::noinline]] void sum_coordinates(const T* points, PackedPoints<T> landmarks,
                                                     KernelTile<T> tile) {
  const Index dims = landmarks.dims;
  in_register_blocks<6>(tile.points, [&](Index i, auto height) {
    std::array<T, decltype(height)::value> norms{};
    if constexpr (kSummand == Summand::expanded_square) {
      for (Index p = 0; p < height; ++p) norms[p] = squared_norm(points + (i + p) * dims, dims);
    }
    // At least eight independent sums hide the latency of a multiply-add.
    in_register_blocks<std::max(kRegisterRoom, 4 / height)>(
        landmarks.count / kPanel<T>, [&](Index panel, auto width) {
          coordinate_block<T, kSummand, decltype(height)::value, width>(
              points + i * dims, norms.data(), landmarks, panel, tile.values + i * tile.landmarks);
        });
  });
}

// exp(-rate · x). x is capped, for the polynomial beside it too, where the kernel is far below
// rounding but its products are not yet denormal, which would be slow.
template <class P>
struct Decay {
  static constexpr double kCap = std::is_same_v<typename P::Scalar, float> ? 30 : 100;

  P x;
  P value;

  [[gnu::always_inline]] Decay(P argument, double rate)
      : x(min(argument, P::all(kCap / rate))), value(exp_times(x, -rate)) {}
};

constexpr double kRoot3 = std::numbers::sqrt3;
constexpr double kRoot5 = 2 * std::numbers::phi - 1;

// The Matérn kernels take the distance r. Their slopes are with respect to u = r². Each formula is
// inlined by force, since Clang's `flatten` reaches only the calls that a function makes itself.
template <class P>
struct Matern12 {
  static constexpr bool kTakesRoot = true;
  [[gnu::always_inline]] static P kernel(P r) { return Decay(r, 1).value; }
  [[gnu::always_inline]] static P slope(P r) {
    const Decay decay(r, 1);
    return where_less(P::all(0), r, P::all(-0.5) * decay.value / decay.x);
  }
};

template <class P>
struct Matern32 {
  static constexpr bool kTakesRoot = true;
  [[gnu::always_inline]] static P kernel(P r) {
    const Decay decay(r, kRoot3);
    return multiply_add(decay.x, P::all(kRoot3), P::all(1)) * decay.value;
  }
  [[gnu::always_inline]] static P slope(P r) { return P::all(-1.5) * Decay(r, kRoot3).value; }
};

template <class P>
struct Matern52 {
  static constexpr bool kTakesRoot = true;
  [[gnu::always_inline]] static P kernel(P r) {
    const Decay decay(r, kRoot5);
    const P inner = multiply_add(decay.x, P::all(5.0 / 3), P::all(kRoot5));
    return multiply_add(decay.x, inner, P::all(1)) * decay.value;
  }
  [[gnu::always_inline]] static P slope(P r) {
    const Decay decay(r, kRoot5);
    return P::all(-5.0 / 6) * multiply_add(decay.x, P::all(kRoot5), P::all(1)) * decay.value;
  }
};

template <class P>
struct Rbf {
  static constexpr bool kTakesRoot = false;
  [[gnu::always_inline]] static P kernel(P u) { return Decay(u, 0.5).value; }
  [[gnu::always_inline]] static P slope(P u) { return P::all(-0.5) * kernel(u); }
};

template <class P>
struct Laplacian {
  static constexpr bool kTakesRoot = false;
  [[gnu::always_inline]] static P kernel(P distance) { return Decay(distance, 1).value; }
};

template <class T, template <class> class Shape, bool kSlope,
          Summand kSummand = Summand::squared_difference>
[[gnu::flatten]] void evaluate(const T* points, PackedPoints<T> landmarks, KernelTile<T> tile) {
  using One = Packet<T, kPacketsPerPanel>;
  using Two = Packet<T, 2 * kPacketsPerPanel>;
  const auto argument = []<class P>(P sums) { return Shape<P>::kTakesRoot ? sqrt(sums) : sums; };
  const auto formula = []<class P>(P x) __attribute__((always_inline)) {
    if constexpr (kSlope) {
      return Shape<P>::slope(x);
    } else {
      return Shape<P>::kernel(x);
    }
  };
  if (kSummand == Summand::expanded_square && tile.points == 1) {
    // One point waits for the landmarks to come from the second cache level. The formula fills that
    // wait.
    const T norm = squared_norm(points, landmarks.dims);
    return in_register_blocks<2>(landmarks.count / kPanel<T>, [&](Index panel, auto width) {
      coordinate_block<T, kSummand, 1, width>(points, &norm, landmarks, panel, tile.values);
      T* sums = tile.values + panel * kPanel<T>;
      formula(argument(Packet<T, width * kPacketsPerPanel>::load(sums))).store(sums);
    });
  }
  sum_coordinates<T, kSummand>(points, landmarks, tile);
  T* at = tile.values;
  T* const end = at + tile.points * tile.landmarks;
  if ((end - at) % Two::kSize != 0) {
    formula(argument(One::load(at))).store(at);
    at += One::kSize;
  }
  if (at == end) return;
  // Square roots are slow but have their own execution unit, so each is started one step early.
  Two next = argument(Two::load(at));
  for (; at + Two::kSize < end; at += Two::kSize) {
    formula(std::exchange(next, argument(Two::load(at + Two::kSize)))).store(at);
  }
  formula(next).store(at);
}

// A kernel without a cusp changes little with a small error in u, even near zero.
template <class T, template <class> class Shape, bool kSlope>
void evaluate_smooth(const T* points, PackedPoints<T> landmarks, KernelTile<T> tile) {
  if constexpr (std::is_same_v<T, float>) {
    if (landmarks.expanded != nullptr) {
      return evaluate<T, Shape, kSlope, Summand::expanded_square>(points, landmarks, tile);
    }
  }
  evaluate<T, Shape, kSlope>(points, landmarks, tile);
}

template <class T, bool kSlope>
void evaluate_shape(KernelShape shape, const T* points, PackedPoints<T> landmarks,
                    KernelTile<T> tile) {
  switch (shape) {
    case KernelShape::matern12:
      return evaluate<T, Matern12, kSlope>(points, landmarks, tile);
    case KernelShape::matern32:
      return evaluate_smooth<T, Matern32, kSlope>(points, landmarks, tile);
    case KernelShape::matern52:
      return evaluate_smooth<T, Matern52, kSlope>(points, landmarks, tile);
    case KernelShape::rbf:
      return evaluate_smooth<T, Rbf, kSlope>(points, landmarks, tile);
    case KernelShape::laplacian:
      return evaluate<T, Laplacian, false, Summand::absolute_difference>(points, landmarks, tile);
    case KernelShape::polynomial:
      return sum_coordinates<T, Summand::product>(points, landmarks, tile);
  }
}

using Doubles = Vector<double>;

// Lanes whose sum is that of the packet's.
template <class T>
[[gnu::always_inline]] inline Doubles widened(Packet<T> packet) {
  using Half = Vector<T, sizeof(Doubles) / sizeof(double) * sizeof(T)>;
  const auto parts = std::bit_cast<std::array<Half, std::is_same_v<T, float> ? 2 : 1>>(packet);
  if constexpr (parts.size() == 1)
    return parts[0];
  else
    return __builtin_convertvector(parts[0] + parts[1], Doubles);
}

// Coefficients are large and cancel, so only short runs are summed in T; the runs add up in double.
template <class T, int kPoints, int kOutputs>
void combine_block(const T* values, const T* coefficients, Index landmarks, Index outputs,
                   double* scores) {
  using P = Packet<T>;
  constexpr Index kRun = 16 * P::kSize;
  std::array<std::array<Doubles, kOutputs>, kPoints> totals{};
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
    unrolled<kPoints>(
        [&](int i) { unrolled<kOutputs>([&](int c) { totals[i][c] += widened(sums[i][c]); }); });
  }
  for (Index i = 0; i < kPoints; ++i) {
    for (Index c = 0; c < kOutputs; ++c) {
      scores[i * outputs + c] += std::bit_cast<Packet<double>>(totals[i][c]).sum();
    }
  }
}

template <class T>
[[gnu::flatten]] void combine(KernelTile<T> tile, const T* coefficients, Index outputs,
                              double* scores) {
  in_register_blocks<4>(tile.points, [&](Index i, auto height) {
    in_register_blocks<2 * kRegisterRoom>(outputs, [&](Index c, auto width) {
      combine_block<T, decltype(height)::value, width>(
          tile.values + i * tile.landmarks, coefficients + c * tile.landmarks, tile.landmarks,
          outputs, scores + i * outputs + c);
    });
  });
}

// Adds a run of a panel's rows, times the same run of some points' values, to `width` outputs. The
// first run overwrites them.
template <class T, int kPoints>
[[gnu::always_inline]] inline void panel_block(const T* values, Index landmarks, const T* panel,
                                               Range run, T* out, Index stride, Index width) {
  using P = Packet<T>;
  unrolled<kPoints>([&](int i) { __builtin_prefetch(out + i * stride + width - 1, 1); });
  Registers<T, kPoints, kPacketsPerPanel> sums{};
#pragma GCC unroll 4
  for (Index j = run.begin; j < run.end; ++j) {
    unrolled<kPoints>([&](int i) {
      const P value = P::broadcast(values + i * landmarks + j);
      unrolled<kPacketsPerPanel>([&](int c) {
        sums[i][c] = multiply_add(value, P::load(panel + j * kPanel<T> + c * P::kSize), sums[i][c]);
      });
    });
  }
  if (width == kPanel<T>) {
    return unrolled<kPoints>([&](int i) {
      unrolled<kPacketsPerPanel>([&](int c) {
        T* at = out + i * stride + c * P::kSize;
        (run.begin == 0 ? sums[i][c] : P::load(at) + sums[i][c]).store(at);
      });
    });
  }
  std::array<std::array<T, kPanel<T>>, kPoints> lanes;
  unrolled<kPoints>([&](int i) {
    unrolled<kPacketsPerPanel>([&](int c) { sums[i][c].store(&lanes[i][c * P::kSize]); });
  });
  for (Index i = 0; i < kPoints; ++i) {
    T* row = out + i * stride;
    for (Index c = 0; c < width; ++c) row[c] = run.begin == 0 ? lanes[i][c] : row[c] + lanes[i][c];
  }
}

// A run of one panel stays in the first cache level, and that run of the tile in the second.
template <class T>
[[gnu::flatten]] void product(KernelTile<T> tile, PackedColumns<T> matrix, T* out) {
  constexpr Index kRun = 256;
  const Range columns{0, matrix.count};
  for (Index start = 0; start < tile.landmarks; start += kRun) {
    for (Index p = 0; p < columns.blocks(kPanel<T>); ++p) {
      const Range own = columns.block(p, kPanel<T>);
      const Range run{start, std::min(start + kRun, matrix.starts[p + 1] - matrix.starts[p])};
      if (start > 0 && run.end <= start) continue;
      in_register_blocks<6>(tile.points, [&](Index i, auto height) {
        panel_block<T, height>(tile.values + i * tile.landmarks, tile.landmarks,
                               matrix.data + matrix.starts[p] * kPanel<T>, run,
                               out + i * matrix.count + own.begin, matrix.count, own.size());
      });
    }
  }
}

template <class T, int kPackets, int kOutputs>
void scatter_block(KernelTile<T> tile, const T* weights, double scale, Index outputs,
                   double* sums) {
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
    for (std::size_t j = 0; j < lanes.size(); ++j) sums[c * tile.landmarks + j] += scale * lanes[j];
  });
}

template <class T>
[[gnu::flatten]] void scatter(KernelTile<T> tile, const T* weights, double scale, Index outputs,
                              double* sums) {
  constexpr Index kSize = Packet<T>::kSize;
  in_register_blocks<4>(tile.landmarks / kSize, [&](Index packet, auto height) {
    const KernelTile<T> columns{tile.values + packet * kSize, tile.points, tile.landmarks};
    in_register_blocks<2 * kRegisterRoom>(outputs, [&](Index c, auto width) {
      scatter_block<T, decltype(height)::value, width>(columns, weights + c, scale, outputs,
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
      P lowest = P::load(row + start);
      for (Index j = start + P::kSize; j < run.end; j += P::kSize) {
        lowest = min(lowest, P::load(row + j));
      }
      if (const T value = lowest.smallest(); value < best) {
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
  return {kPanel<T>,
          rescale<T>,
          mix<T>,
          sum_coordinates<T, Summand::squared_difference>,
          evaluate_shape<T, false>,
          evaluate_shape<T, true>,
          combine<T>,
          product<T>,
          scatter<T>,
          smallest<T>};
}

template KernelLoops<float> kernel_loops();
template KernelLoops<double> kernel_loops();

}  // namespace condex::simd
