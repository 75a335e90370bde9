// Compares UTF-8 text without regard to case or spacing, and without allocating.
//
// Folded text has no white space at its ends, and one space for each run of it within. Capitals of
// the Latin, Greek and Cyrillic alphabets are lowered by a table, so no locale changes a result.
#pragma once

#include <cstdint>
#include <string_view>

namespace condex {

bool equal_when_folded(std::string_view a, std::string_view b);
std::uint64_t folded_hash(std::string_view text);

}  // namespace condex
