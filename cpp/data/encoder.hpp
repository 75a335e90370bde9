// Turns a coded row into finite numbers, for terms that measure distances or take weighted sums.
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

// What a number is clamped to.
struct Bounds {
  double lowest = -kInfinity;
  double highest = kInfinity;

  // NaN stays NaN.
  double operator()(double number) const {
    const double raised = number < lowest ? lowest : number;
    return raised > highest ? highest : raised;
  }
  // Whether they hold a finite number.
  bool are_sound() const { return lowest <= highest && std::isfinite((*this)(0)); }
  bool operator==(const Bounds&) const = default;
};

struct ColumnEncoding {
  enum class Method : std::uint8_t {
    number,      // The value, or values[0] in place of a missing one.
    one_hot,     // An indicator for each level.
    table,       // A row of `values` for each level, and a last row for missing.
    compressed,  // A number under the Compression in `values`, or zero for a missing one.
    circle,      // The cosine and sine of a number whose period is values[0], or zeros if missing.
  };

  Index column = 0;  // Of the coded row.
  Method method = Method::number;
  // Adds an indicator of missing after the column's other features.
  bool flags_missing = false;
  std::vector<double> values{};
  Bounds bounds{};
  // A number, such as -998, that counts as missing, as do all that lie farther from values[0].
  std::optional<double> sentinel{};

  bool means_missing(double number) const {
    return sentinel && (*sentinel < values[0] ? number <= *sentinel : number >= *sentinel);
  }
  Compression compression() const { return {values[0], values[1]}; }
  bool operator==(const ColumnEncoding&) const = default;
};

class Encoder {
 public:
  // What becomes of a number that is infinite even within its bounds.
  enum class Infinity : std::uint8_t { refused, missing };

  // A learner's encodings are those of the schema's columns in order, but a term's need not be.
  // Throws InputError if one does not suit its column.
  Encoder(Schema schema, std::vector<ColumnEncoding> encodings);

  const Schema& schema() const { return schema_; }
  // The width of the coded rows that it takes.
  Index width() const { return schema_.coded_width(); }
  // The number of encodings.
  Index inputs() const { return std::ssize(encodings_); }
  Index features() const { return starts_.back(); }
  std::span<const ColumnEncoding> encodings() const { return encodings_; }
  const ColumnEncoding& operator[](Index input) const { return encodings_[input]; }
  // The features that an encoding gives.
  Range features_of(Index input) const { return {starts_[input], starts_[input + 1]}; }

  // The features of `count` rows, one after another: the rows themselves if they need no change,
  // or else `buffer`. Throws InputError for an infinity that is refused.
  [[nodiscard]] const double* encode(const double* rows, Index count, double* buffer,
                                     Infinity infinity = Infinity::refused) const;
  // Returns the compressed numbers among one row's features to their columns' units.
  void decompress(double* features) const;

  bool operator==(const Encoder&) const = default;

 private:
  void encode_row(const double* row, double* features, Infinity infinity) const;

  Schema schema_;
  std::vector<ColumnEncoding> encodings_;
  std::vector<Index> starts_;
  // Whether each feature is the column in the same place, apart from its bounds.
  bool numbers_only_;
  // The bounds in a layout for vector instructions, or empty if there are none.
  std::vector<double> lowest_;
  std::vector<double> highest_;
};

[[noreturn]] void refuse_infinity(const Schema& schema, Index column);

}  // namespace condex
