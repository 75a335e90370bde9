// Turns a coded row into finite numbers, for terms that measure distances between rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/schema.hpp"

namespace condex {

// width · asinh((x - middle) / width): the distance from the middle, shortened where it is large.
struct Compression {
  double middle;
  double width;

  double apply(double number) const;
  double undo(double feature) const;
};

struct ColumnEncoding {
  enum class Method : std::uint8_t {
    number,      // The value, or values[0] in place of a missing one.
    one_hot,     // An indicator for each level.
    table,       // A row of `values` for each level, and a last row for missing.
    compressed,  // A number under the Compression in `values`, or zero for a missing one.
  };

  Method method = Method::number;
  // Adds an indicator of missing after the column's other features.
  bool flags_missing = false;
  std::vector<double> values;

  Compression compression() const { return {values[0], values[1]}; }
  bool operator==(const ColumnEncoding&) const = default;
};

class Encoder {
 public:
  Encoder(Schema schema, std::vector<ColumnEncoding> columns);

  Index inputs() const { return std::ssize(columns_); }
  Index features() const { return starts_.back(); }
  const ColumnEncoding& operator[](Index column) const { return columns_[column]; }
  // The features that a column becomes.
  Range features_of(Index column) const { return {starts_[column], starts_[column + 1]}; }

  // The features of `count` rows, one after another: the rows themselves if they need no change,
  // or else `buffer`. Throws InputError for an infinite number, which is at no finite distance from
  // anything.
  [[nodiscard]] const double* encode(const double* rows, Index count, double* buffer) const;
  // Returns the compressed numbers among one row's features to their columns' units.
  void decompress(double* features) const;

  bool operator==(const Encoder&) const = default;

 private:
  void encode_row(const double* row, double* features) const;

  Schema schema_;
  std::vector<ColumnEncoding> columns_;
  std::vector<Index> starts_;
  bool numbers_only_ = true;
};

[[noreturn]] void refuse_infinity(const Schema& schema, Index column);

}  // namespace condex
