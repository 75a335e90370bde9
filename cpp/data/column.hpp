// What a model knows about one column of the coded row.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "data/calendar.hpp"
#include "data/labels.hpp"

namespace condex {

// Learners see every kind but `category` as a number.
enum class ColumnKind : std::uint8_t {
  number,    // Booleans too.
  category,  // Coded as its level's position.
  ordered,   // Likewise, with the levels in their declared order.
  date,      // Seconds since 1970 in UTC.
  duration,  // Seconds.
};

enum class ColumnRole : std::uint8_t {
  feature,
  exposure,  // Multiplies the mean. It is coded as zero, so that no learner can use it.
};

struct Column {
  std::string name;
  ColumnKind kind = ColumnKind::number;
  Labels levels{};
  Zone zone{};  // A date's.
  // False if every training row had a value.
  bool had_missing = true;
  // A date's own training seconds looked like another unit, so numbers for it are not doubted.
  bool trusts_numbers = false;
  ColumnRole role = ColumnRole::feature;

  bool is_category() const { return kind == ColumnKind::category; }
  bool has_labels() const { return is_category() || kind == ColumnKind::ordered; }
  // How many levels a learner must tell apart; zero for what it sees as a number.
  Index unordered_levels() const { return is_category() ? levels.size() : 0; }

  double code(double number) const {
    if (has_labels()) return levels.code(number);
    return role == ColumnRole::exposure ? 0 : number;
  }

  bool operator==(const Column&) const = default;
};

// A coded category's place in a table that has one entry for each level and a last for missing.
inline Index level_slot(double code, Index levels) {
  return std::isnan(code) ? levels : static_cast<Index>(code);
}

}  // namespace condex
