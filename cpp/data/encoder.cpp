#include "data/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simd/loops.hpp"

namespace condex {
namespace {

using Method = ColumnEncoding::Method;

Index features_before_flag(const ColumnEncoding& encoding, Index levels) {
  if (encoding.method == Method::number || encoding.method == Method::compressed) return 1;
  return encoding.method == Method::one_hot ? levels : std::ssize(encoding.values) / (levels + 1);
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

Encoder::Encoder(Schema schema, std::vector<ColumnEncoding> columns)
    : schema_(std::move(schema)), columns_(std::move(columns)), starts_{0} {
  for (Index j = 0; j < inputs(); ++j) {
    const ColumnEncoding& column = columns_[j];
    starts_.push_back(starts_.back() + features_before_flag(column, schema_[j].levels.size()) +
                      Index{column.flags_missing});
    numbers_only_ = numbers_only_ && column.method == Method::number && !column.flags_missing;
  }
}

const double* Encoder::encode(const double* rows, Index count, double* buffer) const {
  if (numbers_only_ && simd::loops().all_finite(rows, count * inputs())) return rows;
  for (Index i = 0; i < count; ++i) encode_row(rows + i * inputs(), buffer + i * features());
  return buffer;
}

void Encoder::encode_row(const double* row, double* features) const {
  for (Index j = 0; j < inputs(); ++j) {
    const ColumnEncoding& column = columns_[j];
    const double value = row[j];
    const bool missing = std::isnan(value);
    double* out = features + starts_[j];
    const Index count = features_of(j).size() - Index{column.flags_missing};
    switch (column.method) {
      case Method::number:
        if (std::isinf(value)) refuse_infinity(schema_, j);
        *out = missing ? column.values[0] : value;
        break;
      case Method::compressed:
        if (std::isinf(value)) refuse_infinity(schema_, j);
        *out = missing ? 0 : column.compression().apply(value);
        break;
      case Method::one_hot:
        std::fill_n(out, count, 0.0);
        if (!missing) out[static_cast<Index>(value)] = 1;
        break;
      case Method::table:
        std::copy_n(column.values.data() + count * level_slot(value, schema_[j].levels.size()),
                    count, out);
        break;
    }
    if (column.flags_missing) out[count] = missing ? 1 : 0;
  }
}

void Encoder::decompress(double* features) const {
  for (Index j = 0; j < inputs(); ++j) {
    if (columns_[j].method != Method::compressed) continue;
    features[starts_[j]] = columns_[j].compression().undo(features[starts_[j]]);
  }
}

void refuse_infinity(const Schema& schema, Index column) {
  fail(schema.describe(column), " contains infinity, which a kernel model cannot use; ",
       "replace it with a finite number, or with NaN for missing");
}

}  // namespace condex
