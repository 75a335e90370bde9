#include "serving/kernel_engine.hpp"

#include <algorithm>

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

}  // namespace

template <class T, bool kTriangular>
KernelEngine::Packed<T, kTriangular>::Packed(const KernelExpansion& expansion)
    : landmarks(expansion.landmarks, expansion.metric.dims()),
      coefficients(expansion.coefficients.data(), expansion.size(), expansion.outputs(),
                   landmarks) {}

KernelEngine::AnyPacked KernelEngine::pack(const KernelExpansion& expansion) {
  const bool triangular = is_feature_map(expansion);
  if (expansion.precision == Precision::float32) {
    if (triangular) return Packed<float, true>(expansion);
    return Packed<float, false>(expansion);
  }
  if (triangular) return Packed<double, true>(expansion);
  return Packed<double, false>(expansion);
}

KernelEngine::KernelEngine(const KernelExpansion& expansion)
    : expansion_(expansion), outputs_(expansion_.outputs()), packed_(pack(expansion_)) {}

double KernelEngine::nanoseconds_per_row() const {
  return kNanosecondsPerProduct * static_cast<double>(expansion_.coefficients.size()) +
         std::visit([](const auto& packed) { return packed.landmarks.nanoseconds_per_point(); },
                    packed_);
}

Index KernelEngine::block_rows() const {
  constexpr double kNanoseconds = 1e6;
  const Index tile = std::visit([](const auto& packed) { return packed.tile_points(); }, packed_);
  return round_up(
      std::clamp<Index>(static_cast<Index>(kNanoseconds / nanoseconds_per_row()), 1, 512), tile);
}

template <class P, class Reader, class Use>
void KernelEngine::for_tiles(const P& packed, Range block, const Reader& read, Scratch& scratch,
                             const Use& use) const {
  const Encoder& encoder = expansion_.encoder;
  const Index dims = packed.landmarks.dims();
  const Index most = std::min(block.size(), packed.tile_points());
  auto* buffer = scratch.take<double>(most * encoder.inputs());
  auto* features = scratch.take<double>(most * encoder.features());
  auto* points = scratch.take<typename P::Value>(most * dims);
  auto* values = scratch.take<typename P::Value>(most * packed.landmarks.padded());
  for (Index b = 0; b < block.blocks(most); ++b) {
    const Range tile = block.block(b, most);
    expansion_.metric.apply(encoder.encode(read(tile, buffer), tile.size(), features), tile.size(),
                            points);
    use(packed.landmarks.kernel(expansion_.function(), points, tile.size(), values));
  }
}

template <class P, class Reader>
void KernelEngine::add(const P& packed, Range block, const Reader& read, double* scores,
                       Scratch& scratch) const {
  auto* products =
      scratch.take<typename P::Product>(std::min(block.size(), packed.tile_points()) * outputs_);
  for_tiles(packed, block, read, scratch, [&](auto kernel) {
    packed.coefficients.multiply(kernel, products);
    for (Index i = 0; i < kernel.points * outputs_; ++i) *scores++ += products[i];
  });
}

template <class Out>
void KernelEngine::write_block(const Rows& rows, Range block, std::span<const double> intercept,
                               Out* out) const {
  const auto write = [&]<class P>(const P& packed) {
    Scratch scratch;
    constexpr bool kInPlace = std::is_same_v<typename P::Product, Out>;
    auto* products =
        scratch.take<typename P::Product>(kInPlace ? 0 : packed.tile_points() * outputs_);
    for_tiles(packed, block, reader_of(rows), scratch, [&](auto kernel) {
      if constexpr (kInPlace) products = out;
      packed.coefficients.multiply(kernel, products);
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
  };
  std::visit(write, packed_);
}

template void KernelEngine::write_block(const Rows&, Range, std::span<const double>, float*) const;
template void KernelEngine::write_block(const Rows&, Range, std::span<const double>, double*) const;

void KernelEngine::add_block(const Rows& rows, Range block, double* scores) const {
  Scratch scratch;
  std::visit([&](const auto& packed) { add(packed, block, reader_of(rows), scores, scratch); },
             packed_);
}

void KernelEngine::add_row(const double* row, double* scores, Scratch& scratch) const {
  const auto read = [&](Range, double*) { return row; };
  std::visit([&](const auto& packed) { add(packed, {0, 1}, read, scores, scratch); }, packed_);
}

void add_engines(const KernelExpansion& expansion, Engines& engines) {
  engines.push_back(std::make_unique<KernelEngine>(expansion));
}

}  // namespace condex
