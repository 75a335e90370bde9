// Features that are computed from other columns of the coded row.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "data/column.hpp"

namespace condex {

// The numbers are stored in model files.
enum class Operation : std::uint8_t {
  // Of a date in its column's zone, counted from zero: hours, and days from Monday or the first.
  time_of_day,
  weekday,
  day_of_month,
  month,
  day_of_year,
  // Of two numbers. A result that is not finite is missing.
  sum,
  difference,
  ratio,
  product,
  // A number for each level of a category: `values`, whose last is for missing.
  lookup,
  // A category of two categories. Its levels are the `values`, which increase: each is
  // first slot × (the second's levels + 1) + second slot, where missing has the last slot.
  cross,
  // A category of a number. Its levels are the `values`, which increase.
  levels,
  // A number's place in a cycle, as a category. The `values` are an origin, a step and the steps of
  // the cycle; the level is the nearest whole number of steps from the origin, modulo those.
  phase,
  last = phase,
};

const char* name_of(Operation operation);

struct DerivedFeature {
  static constexpr Index kNone = -1;

  Operation operation;
  // The operands' positions in the coded row, which come before the feature's own.
  Index first;
  Index second = kNone;
  std::vector<double> values{};
  // A calendar part is a category of its whole hours, days or months.
  bool as_levels = false;

  // The length of a calendar part's cycle, or zero.
  double period() const;
  // Whether it is a category whose levels are 0, 1, 2 and so on.
  bool counts_from_zero() const { return as_levels || operation == Operation::phase; }
  // The column that the feature is, after the `earlier` ones. Throws InputError if the operands or
  // the values do not suit the operation.
  Column column(std::span<const Column> earlier) const;
  // The coded value from those of the operands, of which the second is ignored if there is none.
  double operator()(double a, double b, std::span<const Column> columns) const;

  auto operator<=>(const DerivedFeature&) const = default;
};

}  // namespace condex
