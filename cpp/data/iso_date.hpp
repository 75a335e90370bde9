// Dates as text, and as the seconds since 1970 that the core holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace condex {

inline constexpr std::int64_t kSecondsPerDay = 86400;

// A date as it was written.
struct Timestamp {
  // Since 1970 in UTC. Without an offset, the clock's reading is taken for UTC's.
  double seconds;
  // Seconds ahead of UTC, if that was given.
  std::optional<std::int32_t> offset;
};

// Whole and fractional seconds are converted apart, so that the unit of a tick changes no bit.
double seconds_of(std::int64_t ticks, std::int64_t ticks_per_second);

// Days since 1970. The date must exist.
std::int64_t days_of(int year, int month, int day);

// Reads a calendar date of ISO 8601, with or without a time and an offset: "2024-03-31",
// "2024-03-31 09:30", "2024-03-31T09:30:00.25+02:00", "20240331T093000Z". Spaces around it are
// ignored. Empty for anything else, and for "20240331", which may as well be a number or a code.
std::optional<Timestamp> parse_iso_date(std::string_view text);

}  // namespace condex
