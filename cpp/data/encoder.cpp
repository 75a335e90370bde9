#include "data/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "simd/loops.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;

Index features_before_flag(const ColumnEncoding& encoding, Index levels) {
  if (encoding.method == Method::one_hot) return levels;
  if (encoding.method == Method::table) return std::ssize(encoding.values) / (levels + 1);
  return encoding.method == Method::circle ? 2 : 1;
}

bool suits(const ColumnEncoding& encoding, const Schema& schema) {
  const std::vector<double>& values = encoding.values;
  if (encoding.column < 0 || encoding.column >= schema.coded_width() ||
      !std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    return false;
  }
  if (const Column& column = schema[encoding.column]; column.is_category()) {
    if (encoding.bounds != Bounds{} || encoding.sentinel) return false;
    if (encoding.method == Method::one_hot) return values.empty();
    return encoding.method == Method::table && std::ssize(values) % (column.levels.size() + 1) == 0;
  }
  if (!encoding.bounds.are_sound() || !std::isfinite(encoding.sentinel.value_or(0))) return false;
  if (encoding.method == Method::compressed) return values.size() == 2 && values[1] > 0;
  if (encoding.method == Method::circle) return values.size() == 1 && values[0] > 0;
  return encoding.method == Method::number && values.size() == 1;
}

void place_on_circle(double number, double period, double* out) {
  const double angle = 2 * std::numbers::pi * (std::fmod(number, period) / period);
  out[0] = std::isnan(number) ? 0 : std::cos(angle);
  out[1] = std::isnan(number) ? 0 : std::sin(angle);
}

}  // namespace

// Several times as fast as std::asinh, whose relative accuracy near zero is of no use here.
double Compression::apply(double number) const {
  constexpr double kLargest = 1e150;  // Its square is finite.
  const double size = std::min(std::abs(number - middle) / width, kLargest);
  return std::copysign(width * std::log(size + std::sqrt(size * size + 1)), number - middle);
}

double Compression::undo(double feature) const {
  return middle + width * std::sinh(feature / width);
}

Encoder::Encoder(Schema schema, std::vector<ColumnEncoding> encodings)
    : schema_(std::move(schema)),
      encodings_(std::move(encodings)),
      starts_{0},
      numbers_only_(inputs() == width()) {
  for (Index j = 0; j < inputs(); ++j) {
    const ColumnEncoding& encoding = encodings_[j];
    if (!suits(encoding, schema_)) fail("an encoding does not suit its column");
    starts_.push_back(starts_.back() +
                      features_before_flag(encoding, schema_[encoding.column].levels.size()) +
                      Index{encoding.flags_missing});
    numbers_only_ = numbers_only_ && encoding.column == j && encoding.method == Method::number &&
                    !encoding.flags_missing && !encoding.sentinel;
  }
  const auto is_unbounded = [](const ColumnEncoding& one) { return one.bounds == Bounds{}; };
  if (!numbers_only_ || std::ranges::all_of(encodings_, is_unbounded)) return;
  for (const ColumnEncoding& encoding : encodings_) {
    lowest_.push_back(encoding.bounds.lowest);
    highest_.push_back(encoding.bounds.highest);
  }
}

const double* Encoder::encode(const double* rows, Index count, double* buffer,
                              Infinity infinity) const {
  const Index columns = width();
  if (!numbers_only_ || !simd::loops().all_finite(rows, count * columns)) {
    for (Index i = 0; i < count; ++i) {
      encode_row(rows + i * columns, buffer + i * features(), infinity);
    }
    return buffer;
  }
  if (lowest_.empty()) return rows;
  for (Index first = 0; first < count * columns; first += columns) {
    for (Index j = 0; j < columns; ++j) {
      buffer[first + j] = Bounds{lowest_[j], highest_[j]}(rows[first + j]);
    }
  }
  return buffer;
}

void Encoder::encode_row(const double* row, double* features, Infinity infinity) const {
  for (Index j = 0; j < inputs(); ++j) {
    const ColumnEncoding& encoding = encodings_[j];
    const double coded = row[encoding.column];
    const double value = encoding.means_missing(coded) ? kMissing : encoding.bounds(coded);
    if (std::isinf(value) && infinity == Infinity::refused) {
      refuse_infinity(schema_, encoding.column);
    }
    const bool missing = !std::isfinite(value);
    double* out = features + starts_[j];
    const Index count = features_of(j).size() - Index{encoding.flags_missing};
    switch (encoding.method) {
      case Method::number:
        *out = missing ? encoding.values[0] : value;
        break;
      case Method::compressed:
        *out = missing ? 0 : encoding.compression().apply(value);
        break;
      case Method::circle:
        place_on_circle(missing ? kMissing : value, encoding.values[0], out);
        break;
      case Method::one_hot:
        std::fill_n(out, count, 0.0);
        if (!missing) out[static_cast<Index>(value)] = 1;
        break;
      case Method::table: {
        const Index slot = level_slot(value, schema_[encoding.column].levels.size());
        std::copy_n(encoding.values.data() + count * slot, count, out);
        break;
      }
    }
    if (encoding.flags_missing) out[count] = missing ? 1 : 0;
  }
}

void Encoder::decompress(double* features) const {
  for (Index j = 0; j < inputs(); ++j) {
    if (encodings_[j].method != Method::compressed) continue;
    features[starts_[j]] = encodings_[j].compression().undo(features[starts_[j]]);
  }
}

void refuse_infinity(const Schema& schema, Index column) {
  fail(schema.describe(column), " contains infinity, which a kernel model cannot use; ",
       "replace it with a finite number, or with NaN for missing");
}

}  // namespace condex
