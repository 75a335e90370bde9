#include "data/checks.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numbers>

#include "data/raw_values.hpp"

namespace condex {
namespace {

constexpr const char* kStrict = ", and the model was loaded as strict";

std::string printed(double number) {
  std::array<char, 32> digits{};
  const auto format = std::abs(number) < 1e20 && number == std::floor(number)
                          ? std::chars_format::fixed
                          : std::chars_format::general;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, format).ptr};
}

std::string in_quotes(std::string_view text) { return concat("'", text, "'"); }

// Text that kept no levels, such as an id. Every value of it is new, and none changes an answer.
bool is_ignored(const Column& column) {
  return column.levels.is_text() && column.levels.size() == 0;
}

bool is_strict(const Schema& schema, Index column) {
  return schema.strict() && !is_ignored(schema[column]);
}

void check_missing(const Schema& schema, Index column) {
  if (!is_strict(schema, column) || schema[column].had_missing) return;
  fail(schema.describe(column), " has a missing value, which training never had", kStrict);
}

[[noreturn]] void refuse_label(const Schema& schema, Index column, const std::string& label) {
  fail(schema.describe(column), " has the label ", label, ", which training never had", kStrict);
}

bool guards_seconds(const Column& column) {
  return column.kind == ColumnKind::date && !column.trusts_numbers;
}

bool is_utc(const Zone& zone) {
  return std::ranges::all_of(zone.offsets, [](auto offset) { return offset == 0; });
}

// Counts the labels of one column, and those of them that the schema lacks.
class LabelCount {
 public:
  LabelCount(const Schema& schema, Index column) : schema_(&schema), column_(column) {}

  void add(const Table& piece, Index row) {
    if (const TextColumn* text = piece.text_column(column_)) {
      const std::string* label = raw_text(*text, row);
      if (label == nullptr) return;
      if (count(schema_->code_text(column_, *label))) example_ = in_quotes(*label);
      return;
    }
    const double label = raw_number(piece, row, column_, schema_->absent());
    if (std::isnan(label)) return;
    if (count((*schema_)[column_].levels.code(label))) example_ = printed(label);
  }

  Index labels() const { return labels_; }
  Index unseen() const { return unseen_; }
  UnseenLabels summary() const {
    return {column_, static_cast<double>(unseen_) / static_cast<double>(labels_), example_};
  }

 private:
  // Returns whether this is the first unseen label.
  bool count(double code) {
    ++labels_;
    return std::isnan(code) && ++unseen_ == 1;
  }

  const Schema* schema_;
  Index column_;
  Index labels_ = 0;
  Index unseen_ = 0;
  std::string example_;
};

// Among at most `limit` rows, at steps of the golden ratio, which no period in the rows can match.
LabelCount count_labels(const Table& table, const Schema& schema, Index column, Index limit) {
  LabelCount count(schema, column);
  const auto* pieces = std::get_if<Pieces>(&table.storage);
  for (Index i = 0; i < std::min(limit, table.rows); ++i) {
    const double turns = static_cast<double>(i) * std::numbers::phi;
    const double place = (turns - std::floor(turns)) * static_cast<double>(table.rows);
    const Index row = table.rows <= limit ? i : static_cast<Index>(place);
    const Index piece = pieces != nullptr ? pieces->holding(row) : 0;
    count.add(table.piece(piece), pieces != nullptr ? row - pieces->starts[piece] : row);
  }
  return count;
}

void check_column(const Table& piece, const Schema& schema, Index column) {
  const TextColumn* text = piece.text_column(column);
  if (text == nullptr) {
    for (Index i = 0; i < piece.rows; ++i)
      check_number(schema, column, raw_number(piece, i, column, schema.absent()));
  } else if (schema.strict()) {
    // The dictionary may have entries that no row uses.
    const std::vector<char> used = used_entries(*text, piece.rows);
    for (std::size_t k = 0; k < used.size(); ++k) {
      if (used[k] != 0) code_checked_text(schema, column, text->dictionary[k]);
    }
  }
}

}  // namespace

bool reads_as_seconds(double number) {
  constexpr double kYear1 = -62135596800;
  constexpr double kYear10000 = 253402300800;
  // Every zone's midnight is a whole quarter of an hour, and no date written as digits is one.
  constexpr double kQuarterHour = 900;
  constexpr double kNineDigits = 1e8;
  if (!std::isfinite(number)) return true;
  if (std::abs(number) < kNineDigits) return std::fmod(number, kQuarterHour) == 0;
  return number >= kYear1 && number < kYear10000;
}

void check_form(const Schema& schema, Index column, Form form) {
  const Column& described = schema[column];
  if (form == Form::number) return;
  const bool is_date = form != Form::duration;
  const char* now = is_date ? ", but now holds dates" : ", but now holds durations";
  if (described.levels.is_text()) {
    fail(schema.describe(column), " held text at fit", now, "; pass it as text, written as at fit");
  }
  if (described.kind == ColumnKind::number && schema.typed()) {
    fail(schema.describe(column), " held numbers at fit", now,
         "; convert them as at fit, or fit on them as they are");
  }
  if (described.kind == (is_date ? ColumnKind::duration : ColumnKind::date)) {
    fail(schema.describe(column), " held ", is_date ? "durations" : "dates", " at fit", now,
         is_date ? "; subtract" : "; add", " the date that they count from");
  }
  if (described.kind == ColumnKind::date && form == Form::naive_date && !is_utc(described.zone)) {
    fail(schema.describe(column), " held dates in the zone ", described.zone.name,
         " at fit, but now holds dates without a zone, which may be local or UTC; give them a zone "
         "or an offset, for example with tz_localize");
  }
}

void check_number(const Schema& schema, Index column, double number) {
  const Column& described = schema[column];
  if (std::isnan(number)) return check_missing(schema, column);
  if (guards_seconds(described) && !reads_as_seconds(number)) {
    fail(schema.describe(column), " held dates at fit, but now holds ", printed(number),
         ", which is no likely date in seconds since 1970; pass dates, ISO 8601 text or seconds");
  }
  if (is_strict(schema, column) && described.has_labels() &&
      std::isnan(described.levels.code(number))) {
    refuse_label(schema, column, printed(number));
  }
}

double code_checked_text(const Schema& schema, Index column, std::string_view text) {
  const double code = schema.code_text(column, text);
  if (std::isnan(code) && is_strict(schema, column)) {
    if (schema[column].has_labels()) refuse_label(schema, column, in_quotes(text));
    check_missing(schema, column);
  }
  return code;
}

std::vector<Index> checked_columns(const Schema& schema) {
  std::vector<Index> columns;
  for (Index j = 0; j < schema.width(); ++j) {
    const bool can_be_new = schema[j].has_labels() || !schema[j].had_missing;
    if (guards_seconds(schema[j]) || (is_strict(schema, j) && can_be_new)) columns.push_back(j);
  }
  return columns;
}

void check_table(const Table& table, const Schema& schema, std::span<const Index> converted) {
  if (table.width != schema.width()) fail("the table and the schema differ in width");
  for (Index p = 0; p < table.pieces(); ++p) {
    const Table& piece = table.piece(p);
    const std::vector<char> missing = schema.strict() ? has_missing(piece) : std::vector<char>();
    for (Index j = 0; j < schema.width(); ++j) {
      if (schema.strict() && missing[j] != 0) check_missing(schema, j);
      const bool is_plain =
          guards_seconds(schema[j]) && std::ranges::find(converted, j) == converted.end();
      if (is_plain || (is_strict(schema, j) && (schema[j].has_labels() || piece.text_column(j)))) {
        check_column(piece, schema, j);
      }
    }
  }
}

std::vector<UnseenLabels> mostly_unseen(const Table& table, const Schema& schema) {
  constexpr Index kMinLabels = 10;
  // A glance at a few rows clears nearly every column, and a longer look decides the others.
  constexpr Index kGlance = 32;
  constexpr Index kLook = 4096;
  if (table.width != schema.width()) fail("the table and the schema differ in width");
  std::vector<UnseenLabels> found;
  if (table.rows < kMinLabels) return found;
  for (const Index j : schema.categories()) {
    if (is_ignored(schema[j])) continue;
    const LabelCount glance = count_labels(table, schema, j, kGlance);
    if (4 * glance.unseen() < glance.labels()) continue;
    const LabelCount look = count_labels(table, schema, j, kLook);
    if (look.labels() >= kMinLabels && 2 * look.unseen() > look.labels()) {
      found.push_back(look.summary());
    }
  }
  return found;
}

}  // namespace condex
