// What a model knows about its input columns.
//
// The schema turns a raw row into a coded row, one double for each column: a number stays itself, a
// category becomes its level's code, and both a missing value and an unseen level become NaN.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/labels.hpp"

namespace condex {

// Booleans, dates (UTC seconds) and durations (seconds) are numbers.
enum class ColumnKind : std::uint8_t { number, category };

struct Column {
  std::string name;
  ColumnKind kind = ColumnKind::number;
  Labels levels;

  bool is_category() const { return kind == ColumnKind::category; }
  bool operator==(const Column&) const = default;
};

class Schema {
 public:
  // `named` says that the names came with the data, so that later inputs are aligned by them.
  Schema(std::vector<Column> columns, bool named);

  Index width() const { return std::ssize(columns_); }
  bool named() const { return named_; }
  const Column& operator[](Index column) const { return columns_[column]; }
  std::span<const Column> columns() const { return columns_; }
  // The positions of the categorical columns.
  std::span<const Index> categories() const { return categories_; }

  // "column 'price'" or "column 3", for messages.
  std::string describe(Index column) const;

  // A label's code, or NaN if it is unseen. Throws InputError if the column held numbers at fit.
  double code_text(Index column, std::string_view label) const;
  // Codes a row of raw numbers in place.
  void code_row(double* row) const {
    for (const Index j : categories_) row[j] = columns_[j].levels.code(row[j]);
  }

  bool operator==(const Schema&) const = default;

 private:
  std::vector<Column> columns_;
  std::vector<Index> categories_;
  bool named_;
};

// A coded category's place in a table that has one entry for each level and a last for missing.
inline Index level_slot(double code, Index levels) {
  return std::isnan(code) ? levels : static_cast<Index>(code);
}

}  // namespace condex
