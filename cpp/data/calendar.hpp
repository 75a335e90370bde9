// Dates as the calendar and the clock of a place show them.
#pragma once

#include <string>
#include <vector>

namespace condex {

// A time zone as a table, so that serving needs no zone database and answers alike everywhere.
struct Zone {
  std::string name;  // Empty for dates that have no zone, which are read as UTC.
  // The UTC seconds at which the offset changes, in increasing order.
  std::vector<double> transitions{};
  // Seconds east of UTC before the first transition, and from each one on.
  std::vector<double> offsets{0.0};

  double offset_at(double utc) const;
  // Whether the table is as described, with offsets of less than two days.
  bool is_sound() const;

  bool operator==(const Zone&) const = default;
};

// Dates farther from 1970 than this many seconds, about 28,000 years, have no calendar parts.
inline constexpr double kFarthestDate = 9e11;

// Of the proleptic Gregorian calendar. Every part counts from zero, and the week from Monday.
class LocalTime {
 public:
  // `utc` is within kFarthestDate.
  LocalTime(double utc, const Zone& zone);

  double hours() const;
  int weekday() const;
  int day_of_month() const;
  int month() const;
  int day_of_year() const;

 private:
  int day_;         // Since 1970.
  double seconds_;  // Since midnight.
};

}  // namespace condex
