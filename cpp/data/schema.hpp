// What a model knows about its input columns, and the features that it derives from them.
//
// The schema turns a raw row into a coded row. That has one double for each input column: a number
// stays itself, a category becomes its level's code, and both a missing value and an unseen level
// become NaN. The derived features follow, and terms read them like any other column.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/column.hpp"
#include "data/derived.hpp"

namespace condex {

// What a table's raw values mean to a model.
enum class Reading : std::uint8_t {
  untyped,  // As in format version 1, whose numbers may have been dates or durations.
  typed,
  absent_as_missing,  // The same, but as in XGBoost, what a sparse table leaves out is not zero.
};

// Copies share their memory: each term has one, and a sparse table may have millions of columns.
class Schema {
 public:
  // `named` says that the names came with the data, so that later inputs are aligned by them.
  // Throws InputError if a column's fields do not suit its kind.
  Schema(std::vector<Column> columns, bool named, Reading reading = Reading::typed);

  // The number of input columns.
  Index width() const { return width_; }
  Index coded_width() const { return std::ssize(contents_->columns); }
  bool named() const { return named_; }
  Reading reading() const { return reading_; }
  bool typed() const { return reading_ != Reading::untyped; }
  // The raw number in each place that a sparse table leaves out.
  double absent() const { return reading_ == Reading::absent_as_missing ? kMissing : 0; }
  // Whether an unseen label, or a missing value that training never had, is an error. Not saved.
  bool strict() const { return strict_; }

  // Any column of the coded row.
  const Column& operator[](Index column) const { return contents_->columns[column]; }
  // The input columns.
  std::span<const Column> columns() const { return std::span(contents_->columns).first(width_); }
  // The positions of the input columns that hold labels, ordered or not.
  std::span<const Index> categories() const { return contents_->categories; }
  std::optional<Index> exposure() const { return exposure_; }
  // Whether a raw row of numbers is its own coded row.
  bool is_plain() const {
    return contents_->categories.empty() && !exposure_ && contents_->derived.empty();
  }

  std::span<const DerivedFeature> derived() const { return contents_->derived; }
  // How a column of the coded row is derived, or null if it is an input.
  const DerivedFeature* derivation(Index column) const {
    return column < width_ ? nullptr : &contents_->derived[column - width_];
  }
  // The length of a calendar part's cycle, or zero for any other column.
  double period(Index column) const { return column < width_ ? 0 : derivation(column)->period(); }
  // The input columns on which a column of the coded row depends, in increasing order.
  std::vector<Index> sources(Index column) const;
  // Adds to each input's amount an equal share of each derived feature that depends on it.
  // `amounts` has `count` values for each column of the coded row.
  void credit_inputs(double* amounts, Index count) const;

  // The feature's position in the coded row, to which it is added unless it is there. Throws
  // InputError if it does not suit its operands.
  Index add(const DerivedFeature& feature);
  Schema without_derived() const;
  Schema with_strict() const;
  bool has_same_inputs(const Schema& other) const;

  // "column 'price'", "column 3" or "the ratio of column 1 and column 2", for messages.
  std::string describe(Index column) const;

  // A label's code, or NaN if it is unseen. Throws InputError if the column held numbers at fit.
  double code_text(Index column, std::string_view label) const;
  // Codes the labels in a row of raw numbers, in place.
  void code_row(double* row) const {
    for (const Index j : contents_->categories) row[j] = (*this)[j].levels.code(row[j]);
  }
  // Makes that a whole coded row: hides the exposure, and appends the derived features.
  void complete_row(double* row) const;
  // A derived column's value from those of its operands.
  double derive(Index column, double first, double second) const {
    return contents_->derived[column - width_](first, second, contents_->columns);
  }
  // Returns its argument, or throws InputError if that is negative or not finite.
  double checked_exposure(double exposure) const;

  bool operator==(const Schema& other) const;

 private:
  struct Contents {
    std::vector<Column> columns;  // Of the coded row.
    std::vector<DerivedFeature> derived;
    std::vector<Index> categories;
    std::map<DerivedFeature, Index> positions;
    // By their number, the levels that the features which count from zero share.
    std::map<Index, Labels> counted_levels;
  };

  std::shared_ptr<Contents> contents_;  // Constant while shared.
  std::optional<Index> exposure_;
  Index width_;
  bool named_;
  Reading reading_;
  bool strict_ = false;
};

}  // namespace condex
