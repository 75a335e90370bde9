#include "serving/kernel_engine.hpp"

#include <algorithm>
#include <type_traits>

#include "serving/packed.hpp"

namespace condex {
namespace {

// Whether each output takes only the landmarks up to its own number, as Nyström features do.
bool is_feature_map(const KernelExpansion& expansion) {
  const Index size = expansion.size();
  if (size == 1 || expansion.outputs() < size) return false;
  for (Index c = 0; c < expansion.outputs(); ++c) {
    const auto unused =
        std::span(&expansion.coefficients[c * size], size).subspan(c < size ? c + 1 : 0);
    if (std::ranges::any_of(unused, [](double value) { return value != 0; })) return false;
  }
  return true;
}

auto reader_of(const Rows& rows) {
  return [&rows](Range tile, double* buffer) { return rows.view(tile, buffer); };
}

template <class T, bool kFeatureMap>
class PackedEngine final : public KernelEngine {
 public:
  explicit PackedEngine(const KernelExpansion& expansion)
      : expansion_(expansion),
        outputs_(expansion.outputs()),
        landmarks_(expansion.landmarks, expansion.metric.dims()),
        coefficients_(expansion.coefficients.data(), expansion.size(), outputs_, landmarks_),
        tile_rows_(kFeatureMap ? PackedMatrix<T>::kTilePoints : landmarks_.tile_points()) {}

  double nanoseconds_per_row() const override {
    return kNanosecondsPerProduct * static_cast<double>(expansion_.coefficients.size()) +
           landmarks_.nanoseconds_per_point();
  }

  Index block_rows() const override {
    constexpr double kNanoseconds = 1e6;
    const auto rows = static_cast<Index>(kNanoseconds / nanoseconds_per_row());
    return round_up(std::clamp<Index>(rows, 1, 512), tile_rows_);
  }

  void add_block(const Rows& rows, Range block, double* scores) const override {
    Scratch scratch;
    add(block, reader_of(rows), scores, scratch);
  }
  void add_row(const double* row, double* scores, Scratch& scratch) const override {
    add({0, 1}, [&](Range, double*) { return row; }, scores, scratch);
  }
  void write_block(const Rows& rows, Range block, Intercept intercept, float* out) const override {
    write(rows, block, intercept, out);
  }
  void write_block(const Rows& rows, Range block, Intercept intercept, double* out) const override {
    write(rows, block, intercept, out);
  }

 private:
  using Product = std::conditional_t<kFeatureMap, T, double>;

  // Calls `use(kernel)` for each tile of the block. `read(tile, buffer)` returns the coded rows of
  // a tile, which it may put in `buffer`.
  void for_tiles(Range block, const auto& read, Scratch& scratch, const auto& use) const {
    const Encoder& encoder = expansion_.encoder;
    const Profile kernel = Profile::kernel(expansion_.function());
    const Index size = std::min(block.size(), tile_rows_);
    auto* buffer = scratch.take<double>(size * encoder.width());
    auto* features = scratch.take<double>(size * encoder.features());
    auto* points = scratch.take<T>(size * landmarks_.dims());
    auto* values = scratch.take<T>(size * landmarks_.padded());
    for (const Range tile : block.split(size)) {
      const double* encoded = encoder.encode(read(tile, buffer), tile.size(), features);
      expansion_.metric.apply(encoded, tile.size(), points);
      use(landmarks_.evaluate(kernel, points, tile.size(), values));
    }
  }

  void add(Range block, const auto& read, double* scores, Scratch& scratch) const {
    auto* products = scratch.take<Product>(std::min(block.size(), tile_rows_) * outputs_);
    for_tiles(block, read, scratch, [&](KernelTile<T> kernel) {
      coefficients_.multiply(kernel, products);
      for (Index i = 0; i < kernel.points * outputs_; ++i) *scores++ += products[i];
    });
  }

  template <class Out>
  void write(const Rows& rows, Range block, Intercept intercept, Out* out) const {
    constexpr bool kInPlace = std::is_same_v<Product, Out>;
    Scratch scratch;
    auto* products = scratch.take<Product>(kInPlace ? 0 : tile_rows_ * outputs_);
    for_tiles(block, reader_of(rows), scratch, [&](KernelTile<T> kernel) {
      if constexpr (kInPlace) products = out;
      coefficients_.multiply(kernel, products);
      const Index count = kernel.points * outputs_;
      if (!intercept.empty()) {
        for (Index first = 0; first < count; first += outputs_) {
          for (Index c = 0; c < outputs_; ++c)
            out[first + c] = static_cast<Out>(intercept[c] + products[first + c]);
        }
      } else if (!kInPlace) {
        std::copy_n(products, count, out);
      }
      out += count;
    });
  }

  const KernelExpansion& expansion_;
  Index outputs_;
  PackedLandmarks<T> landmarks_;
  std::conditional_t<kFeatureMap, PackedMatrix<T>, PackedCoefficients<T>> coefficients_;
  Index tile_rows_;
};

template <class T>
std::unique_ptr<Engine> engine_in(const KernelExpansion& expansion) {
  if (is_feature_map(expansion)) return std::make_unique<PackedEngine<T, true>>(expansion);
  return std::make_unique<PackedEngine<T, false>>(expansion);
}

}  // namespace

void add_engines(const KernelExpansion& expansion, Engines& engines) {
  engines.push_back(expansion.precision == Precision::float32 ? engine_in<float>(expansion)
                                                              : engine_in<double>(expansion));
}

}  // namespace condex
