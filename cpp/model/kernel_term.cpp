#include "model/kernel_term.hpp"

#include <algorithm>
#include <utility>

namespace condex {

template <class T>
KernelTerm::Packed<T>::Packed(const KernelExpansion& expansion)
    : landmarks(expansion.landmarks, expansion.metric.dims()),
      coefficients(expansion.coefficients.data(), expansion.size(), expansion.outputs(),
                   landmarks) {}

KernelTerm::KernelTerm(KernelExpansion expansion)
    : expansion_(std::move(expansion)),
      outputs_(expansion_.outputs()),
      packed_(expansion_.precision == Precision::float32 ? AnyPacked(Packed<float>(expansion_))
                                                         : AnyPacked(Packed<double>(expansion_))) {}

double KernelTerm::nanoseconds_per_row() const {
  constexpr double kPerProduct = 0.04;
  return kPerProduct * static_cast<double>(expansion_.coefficients.size()) +
         std::visit([](const auto& packed) { return packed.landmarks.nanoseconds_per_point(); },
                    packed_);
}

template <class T, class Reader>
void KernelTerm::add(const Packed<T>& packed, Range block, const Reader& read, double* scores,
                     Scratch& scratch) const {
  const Encoder& encoder = expansion_.encoder;
  const Index dims = packed.landmarks.dims();
  const Index most = std::min(block.size(), packed.landmarks.tile_points());
  auto* buffer = scratch.take<double>(most * encoder.inputs());
  auto* features = scratch.take<double>(encoder.features());
  auto* products = scratch.take<double>(most * outputs_);
  auto* points = scratch.take<T>(most * dims);
  auto* values = scratch.take<T>(most * packed.landmarks.padded());
  for (Index b = 0; b < block.blocks(most); ++b) {
    const Range tile = block.block(b, most);
    const double* rows = read(tile, buffer);
    for (Index i = 0; i < tile.size(); ++i) {
      encoder.encode(rows + i * encoder.inputs(), features);
      expansion_.metric.apply(features, points + i * dims);
    }
    packed.coefficients.multiply(
        packed.landmarks.kernel(expansion_.shape, points, tile.size(), values), products);
    for (Index i = 0; i < tile.size() * outputs_; ++i) *scores++ += products[i];
  }
}

void KernelTerm::add_block(const Rows& rows, Range block, double* scores) const {
  Scratch scratch;
  const auto read = [&](Range tile, double* buffer) {
    rows.read(tile, buffer);
    return buffer;
  };
  std::visit([&](const auto& packed) { add(packed, block, read, scores, scratch); }, packed_);
}

void KernelTerm::add_row(const double* row, double* scores, Scratch& scratch) const {
  const auto read = [&](Range, double*) { return row; };
  std::visit([&](const auto& packed) { add(packed, {0, 1}, read, scores, scratch); }, packed_);
}

std::shared_ptr<const Term> KernelTerm::scaled(double factor) const {
  KernelExpansion expansion = expansion_;
  for (double& coefficient : expansion.coefficients) coefficient *= factor;
  return std::make_shared<KernelTerm>(std::move(expansion));
}

void KernelTerm::write(ByteWriter& out) const {
  expansion_.encoder.write(out);
  expansion_.metric.write(out);
  out.value(expansion_.shape);
  out.value(expansion_.precision);
  out.array(expansion_.landmarks);
  out.array(expansion_.coefficients);
}

std::shared_ptr<const Term> KernelTerm::read(ByteReader& in, const Schema& schema, Index outputs) {
  Encoder encoder = Encoder::read(in, schema);
  Metric metric = Metric::read(in, encoder.features());
  KernelExpansion expansion{.encoder = std::move(encoder),
                            .metric = std::move(metric),
                            .shape = in.choice(KernelShape::last),
                            .precision = in.choice(Precision::last),
                            .landmarks = in.finite_array(),
                            .coefficients = in.finite_array()};
  const Index size = expansion.size();
  expect_in_file(size > 0 && std::ssize(expansion.landmarks) == size * expansion.metric.dims() &&
                     std::ssize(expansion.coefficients) == size * outputs,
                 "a kernel term's sizes disagree");
  return std::make_shared<KernelTerm>(std::move(expansion));
}

}  // namespace condex
