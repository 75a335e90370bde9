// The part of a model file that follows the mean's stage.

#include "model/distribution.hpp"

#include <utility>

#include "io/body.hpp"

namespace condex {

void write_distribution(const Model& model, ByteWriter& out) {
  const Distribution* distribution = model.distribution();
  out.flag(distribution != nullptr);
  if (distribution == nullptr) return;
  const ResidualShape& shape = distribution->shape();
  write_stage(distribution->scale(), out);
  write_stage(distribution->cdf(), out);
  out.array(shape.knots);
  for (const double value : {shape.lower_tail, shape.upper_tail, shape.lowest, shape.highest}) {
    out.value(value);
  }
  out.array(distribution->calibration());
}

Model read_distribution(const Model& mean, ByteReader& in, std::uint32_t version) {
  if (!in.flag()) return mean;
  Model scale = read_stage(in, version);
  Model cdf = read_stage(in, version);
  ResidualShape shape{in.finite_array(), in.value<double>(), in.value<double>(), in.value<double>(),
                      in.value<double>()};
  return mean.with_distribution(std::make_shared<Distribution>(
      std::move(scale), std::move(cdf), std::move(shape), in.finite_array()));
}

}  // namespace condex
