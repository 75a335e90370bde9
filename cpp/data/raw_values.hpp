// A table's values as they were given, before any schema codes them. The table is not in pieces.
#pragma once

#include <string>
#include <vector>

#include "data/schema.hpp"
#include "data/table.hpp"

namespace condex {

// The schema under which the table's numbers read as they are, and its text as missing.
Schema raw_schema(const Table& piece);

// The column must not hold text. To read many rows, use Rows with the raw schema.
double raw_number(const Table& piece, Index row, Index column, double absent);
// Null if it is missing.
const std::string* raw_text(const TextColumn& column, Index row);

// For each entry of the dictionary, whether a row has it.
std::vector<char> used_entries(const TextColumn& column, Index rows);
// For each column, whether a row's value is missing.
std::vector<char> has_missing(const Table& piece);

}  // namespace condex
