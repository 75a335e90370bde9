#include "serving/packed.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <type_traits>

#include "base/errors.hpp"

namespace condex {
namespace {

double squared_norm(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

// Turns a tile of inner products into the polynomial kernel.
template <class T>
void raise(Polynomial polynomial, KernelTile<T> tile, Index landmarks, std::span<const T> points) {
  constexpr Index kChunk = 4;  // Divides every padded count.
  constexpr double kLargest = 1e100;
  const auto degree = static_cast<unsigned>(polynomial.degree);
  bool in_range = std::ranges::all_of(points, [](T x) { return std::abs(x) < simd::kFarthest; });
  for (Index i = 0; i < tile.points; ++i) {
    T* row = tile.values + i * tile.landmarks;
    std::fill(row + landmarks, row + tile.landmarks, T{0});
    for (T* at = row; at < row + tile.landmarks; at += kChunk) {
      std::array<T, kChunk> base;
      for (Index j = 0; j < kChunk; ++j) base[j] = at[j] + static_cast<T>(polynomial.offset);
      std::array<T, kChunk> power = base;
      for (unsigned bit = std::bit_floor(degree) / 2; bit > 0; bit /= 2) {
        for (Index j = 0; j < kChunk; ++j)
          power[j] *= (degree & bit) != 0 ? power[j] * base[j] : power[j];
      }
      for (const T value : power) in_range &= std::abs(value) < kLargest;
      std::ranges::copy(power, at);
    }
  }
  if (!in_range) fail("X is too large for a linear or polynomial kernel; rescale it");
}

// Expanding ‖x - z‖² rounds in proportion to the squared norms, and subtracting first in proportion
// to the result. The two differ only for close pairs. Those are rare where the landmarks spread in
// many directions, and lose few bits where all lie within a few length scales of the centre.
bool may_expand_squares(std::span<const double> points, Index dims) {
  constexpr double kMinDirections = 8;
  constexpr double kMaxSquaredNorm = 16;
  std::vector<double> spreads(dims);
  for (Index first = 0; first < std::ssize(points); first += dims) {
    const auto point = points.subspan(first, dims);
    if (!(squared_norm(point) <= kMaxSquaredNorm)) return false;
    for (Index f = 0; f < dims; ++f) spreads[f] += point[f] * point[f];
  }
  // The participation ratio: how many equal spreads would be as even as these.
  const double total = std::accumulate(spreads.begin(), spreads.end(), 0.0);
  return total * total > kMinDirections * squared_norm(spreads);
}

}  // namespace

template <class T>
PackedLandmarks<T>::PackedLandmarks(std::span<const double> points, Index dims)
    : count_(std::ssize(points) / dims), dims_(dims) {
  constexpr T kPadding = 1e30F;
  const Index panel = simd::kernels<T>().panel;
  padded_ = round_up(count_, panel);
  panels_.assign(padded_ * dims, kPadding);
  for (Index j = 0; j < count_; ++j) {
    T* own = &panels_[j / panel * dims * panel + j % panel];
    for (Index f = 0; f < dims; ++f) own[f * panel] = static_cast<T>(points[j * dims + f]);
  }
  if (!std::is_same_v<T, float> || !may_expand_squares(points, dims)) return;
  expanded_.resize(padded_ * (dims + 1));
  for (Index j = 0; j < padded_; ++j) {
    T* own = &expanded_[j / panel * (dims + 1) * panel + j % panel];
    const auto point = j < count_ ? points.subspan(j * dims, dims) : points.first(0);
    for (Index f = 0; f < std::ssize(point); ++f) own[f * panel] = static_cast<T>(-2 * point[f]);
    own[dims * panel] = j < count_ ? static_cast<T>(squared_norm(point)) : kPadding;
  }
}

template <class T>
Index PackedLandmarks<T>::tile_points() const {
  constexpr Index kTileValues = Index{128} * 1024 / sizeof(T);
  constexpr Index kStep = 12;  // Whole blocks of registers, in any instruction set.
  return std::clamp(round_up(kTileValues / padded_, kStep), kStep, 4 * kStep);
}

template <class T>
KernelTile<T> PackedLandmarks<T>::evaluate(Profile profile, const T* points, Index count,
                                           T* values) const {
  const simd::KernelLoops<T>& loops = simd::kernels<T>();
  const simd::PackedPoints<T> landmarks{panels_.data(), padded_, dims_,
                                        expanded_.empty() ? nullptr : expanded_.data()};
  const KernelTile<T> tile{values, count, padded_};
  const auto [shape, polynomial] = profile.function;
  if (profile.kind == Profile::Kind::squared_distance) {
    loops.squared_distances(points, landmarks, tile);
    return tile;
  }
  (profile.kind == Profile::Kind::slope ? loops.slope : loops.kernel)(shape, points, landmarks,
                                                                      tile);
  if (shape == KernelShape::polynomial)
    raise(polynomial, tile, count_, std::span(points, count * dims_));
  return tile;
}

template <class T>
PackedCoefficients<T>::PackedCoefficients(const double* coefficients, Index stride, Index outputs,
                                          const PackedLandmarks<T>& landmarks)
    : values_(landmarks.padded() * outputs), scales_(outputs) {
  for (Index c = 0; c < outputs; ++c) {
    scales_[c] = narrow(std::span(coefficients + c * stride, landmarks.count()),
                        values_.data() + c * landmarks.padded());
  }
}

template <class T>
void PackedCoefficients<T>::multiply(KernelTile<T> tile, double* products) const {
  const Index outputs = std::ssize(scales_);
  std::fill_n(products, tile.points * outputs, 0.0);
  simd::kernels<T>().combine(tile, values_.data(), outputs, products);
  for (Index i = 0; i < tile.points; ++i) {
    for (Index c = 0; c < outputs; ++c) products[i * outputs + c] *= scales_[c];
  }
}

template <class T>
PackedMatrix<T>::PackedMatrix(const double* coefficients, Index stride, Index outputs,
                              const PackedLandmarks<T>& landmarks)
    : outputs_(outputs), starts_{0} {
  const Index panel = simd::kernels<T>().panel;
  for (const Range columns : Range{0, outputs}.split(panel)) {
    Index height = 0;
    for (Index c = columns.begin; c < columns.end; ++c) {
      Index end = landmarks.count();
      while (end > height && coefficients[c * stride + end - 1] == 0) --end;
      height = end;
    }
    starts_.push_back(starts_.back() + height);
  }
  panels_.resize(starts_.back() * panel);
  // Narrowing drops the negligible entries, whose products would be denormal and slow.
  std::vector<T> narrowed(landmarks.count());
  for (Index c = 0; c < outputs; ++c) {
    const Range rows{starts_[c / panel], starts_[c / panel + 1]};
    const double scale = narrow(std::span(coefficients + c * stride, rows.size()), narrowed.data());
    for (Index j = 0, first = rows.begin * panel + c % panel; j < rows.size(); ++j) {
      panels_[first + j * panel] = static_cast<T>(narrowed[j] * scale);
    }
  }
}

template <class T>
void PackedMatrix<T>::multiply(KernelTile<T> tile, T* products) const {
  simd::kernels<T>().product(tile, {panels_.data(), starts_.data(), outputs_}, products);
}

template <class T>
double narrow(std::span<const double> values, T* out) {
  constexpr double kNegligible = 1e-20;
  double largest = 1e-290;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  const double scale = std::ldexp(1.0, std::ilogb(largest));
  const double inverse = 1 / scale;
  for (const double value : values) {
    const double scaled = value * inverse;
    *out++ = static_cast<T>(std::abs(scaled) < kNegligible ? 0 : scaled);
  }
  return scale;
}

template class PackedLandmarks<float>;
template class PackedLandmarks<double>;
template class PackedCoefficients<float>;
template class PackedCoefficients<double>;
template class PackedMatrix<float>;
template class PackedMatrix<double>;
template double narrow(std::span<const double>, float*);
template double narrow(std::span<const double>, double*);

}  // namespace condex
