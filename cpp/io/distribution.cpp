// The part of a model file that follows the mean's stage.

#include "model/distribution.hpp"

#include <utility>

#include "io/body.hpp"

namespace condex {
namespace {

enum class LawTag : std::uint8_t { none, knots, mixture };

// Each is a model, so their number bounds what a small file costs.
constexpr Index kMaxSignals = 8;

void write_reals(std::initializer_list<double> values, ByteWriter& out) {
  for (const double value : values) out.value(value);
}

void write(const KnotLaw& law, ByteWriter& out) {
  out.value(LawTag::knots);
  write_stage(law.scale, out);
  write_stage(law.cdf, out);
  out.array(law.knots);
  write_reals({law.lower_tail, law.upper_tail, law.lowest, law.highest}, out);
}

void write(const Family& family, ByteWriter& out) {
  const Support& support = family.support;
  out.value(support.domain);
  for (const bool flag : {support.negated, support.whole, support.has_zero, support.has_one}) {
    out.flag(flag);
  }
  out.value(static_cast<std::uint8_t>(family.components));
  out.flag(family.accumulates);
  write_reals(
      {family.min_rate, family.max_rate, family.min_width, family.guard_weight, family.guard_width},
      out);
}

void write(const MixtureLaw& law, ByteWriter& out) {
  out.value(LawTag::mixture);
  write(law.family, out);
  out.count(std::ssize(law.signals));
  for (const Model& signal : law.signals) write_stage(signal, out);
  out.count(std::ssize(law.ramps));
  for (const Ramp& ramp : law.ramps) {
    out.value<std::int64_t>(ramp.input);
    write_reals({ramp.low, ramp.high}, out);
  }
  out.array(law.coefficients);
  out.flag(law.horizon.has_value());
  if (law.horizon) {
    out.value<std::int64_t>(law.horizon->column);
    write_reals({law.horizon->last, law.horizon->unit}, out);
  }
  out.count(std::ssize(law.holes));
  for (const Hole& hole : law.holes) {
    out.value<std::int64_t>(hole.column);
    write_reals({hole.from, hole.to, hole.slope, hole.max_error}, out);
  }
  out.array(law.region.columns);
  out.array(law.region.slopes);
  out.array(law.region.boxes);
  write_reals({law.region.margin, law.region.max_error}, out);
}

// Braces read their fields in order.
KnotLaw read_knots(ByteReader& in, std::uint32_t version) {
  const auto real = [&] { return in.value<double>(); };
  Model scale = read_stage(in, version);
  Model cdf = read_stage(in, version);
  return {std::move(scale), std::move(cdf), in.finite_array(), real(), real(), real(), real()};
}

MixtureLaw read_mixture(ByteReader& in, std::uint32_t version) {
  const auto real = [&] { return in.value<double>(); };
  const auto index = [&] { return in.value<std::int64_t>(); };
  MixtureLaw law;
  const Support support{in.choice(Domain::share), in.flag(), in.flag(), in.flag(), in.flag()};
  law.family = {support, in.value<std::uint8_t>(), in.flag(), real(), real(), real(), real(),
                real()};
  const Index signals = in.count();
  expect_in_file(signals <= kMaxSignals, "a distribution has too many signals");
  for (Index k = 0; k < signals; ++k) law.signals.push_back(read_stage(in, version));
  law.ramps.resize(in.count(sizeof(Ramp)));
  for (Ramp& ramp : law.ramps) ramp = {index(), real(), real()};
  law.coefficients = in.finite_array();
  if (in.flag()) law.horizon = Horizon{index(), real(), real()};
  law.holes.resize(in.count(sizeof(Hole)));
  for (Hole& hole : law.holes) hole = {index(), real(), real(), real(), real()};
  law.region = {in.array<Index>(), in.finite_array(), in.finite_array(), real(), real()};
  return law;
}

}  // namespace

void write_distribution(const Model& model, ByteWriter& out) {
  const Distribution* distribution = model.distribution();
  if (distribution == nullptr) return out.value(LawTag::none);
  std::visit([&](const auto& law) { write(law, out); }, distribution->law());
  out.array(distribution->calibration());
}

Model read_distribution(const Model& mean, ByteReader& in, std::uint32_t version) {
  const LawTag tag = in.choice(version == 1 ? LawTag::knots : LawTag::mixture);
  if (tag == LawTag::none) return mean;
  Distribution::Law law = tag == LawTag::knots ? Distribution::Law(read_knots(in, version))
                                               : Distribution::Law(read_mixture(in, version));
  return mean.with_distribution(std::make_shared<Distribution>(std::move(law), in.finite_array()));
}

}  // namespace condex
