#include "data/calendar.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>

namespace condex {
namespace {

constexpr double kDay = 86400;
constexpr double kHour = 3600;

std::chrono::sys_days midnight(int day) { return std::chrono::sys_days(std::chrono::days(day)); }
std::chrono::year_month_day date_of(int day) { return midnight(day); }

}  // namespace

double Zone::offset_at(double utc) const {
  return offsets[std::ranges::upper_bound(transitions, utc) - transitions.begin()];
}

bool Zone::is_sound() const {
  return offsets.size() == transitions.size() + 1 &&
         std::ranges::all_of(offsets, [](double offset) { return std::abs(offset) < 2 * kDay; }) &&
         std::ranges::all_of(transitions, [](double at) { return std::isfinite(at); }) &&
         std::ranges::adjacent_find(transitions, std::greater_equal<>{}) == transitions.end();
}

LocalTime::LocalTime(double utc, const Zone& zone) {
  const double local = utc + zone.offset_at(utc);
  // Whole seconds divide exactly enough that no instant falls on the wrong side of midnight.
  const double whole = std::floor(local);
  const double day = std::floor(whole / kDay);
  day_ = static_cast<int>(day);
  seconds_ = whole - day * kDay;
}

double LocalTime::hours() const { return seconds_ / kHour; }

int LocalTime::weekday() const {
  return static_cast<int>(std::chrono::weekday(midnight(day_)).iso_encoding()) - 1;
}

int LocalTime::day_of_month() const { return static_cast<int>(unsigned{date_of(day_).day()}) - 1; }

int LocalTime::month() const { return static_cast<int>(unsigned{date_of(day_).month()}) - 1; }

int LocalTime::day_of_year() const {
  const std::chrono::sys_days new_year = date_of(day_).year() / std::chrono::January / 1;
  return static_cast<int>((midnight(day_) - new_year).count());
}

}  // namespace condex
