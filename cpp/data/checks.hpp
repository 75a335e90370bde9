// What a fitted schema refuses. Tables, single rows and the C API all ask here, so they refuse the
// same values with the same errors.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/schema.hpp"
#include "data/table.hpp"

namespace condex {

// What a value was before it became a double. A naive date has no zone, and an aware one has.
enum class Form : std::uint8_t { number, duration, naive_date, aware_date };

// False for a number that is more likely a date in another unit: milliseconds, which would pass the
// year 9999, or days or digits such as 20240105, which would be an odd moment near 1970.
bool reads_as_seconds(double number);

// These throw InputError.

void check_form(const Schema& schema, Index column, Form form);
// For a plain number, or a missing value. A text column's number is a code.
void check_number(const Schema& schema, Index column, double number);
// Schema::code_text, but a strict schema refuses what that makes missing.
double code_checked_text(const Schema& schema, Index column, std::string_view text);
// Checks every value. The columns in `converted` held dates, not plain numbers.
void check_table(const Table& table, const Schema& schema, std::span<const Index> converted = {});

// The columns for which check_number can throw.
std::vector<Index> checked_columns(const Schema& schema);

struct UnseenLabels {
  Index column;
  // Of the rows that have a label.
  double share;
  // Quoted, if it is text.
  std::string example;
};

// The columns in which most rows have a label that the schema lacks. A few rows are too few to say.
std::vector<UnseenLabels> mostly_unseen(const Table& table, const Schema& schema);

}  // namespace condex
