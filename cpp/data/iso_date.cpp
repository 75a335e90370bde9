#include "data/iso_date.hpp"

#include <algorithm>
#include <chrono>

namespace condex {
namespace {

std::chrono::year_month_day calendar_date(int year, int month, int day) {
  return std::chrono::year(year) / month / day;
}

// Reads from the front of some text, and remembers whether all was as expected.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }
  bool succeeded() const { return sound_ && at_end(); }
  bool at_digit() const { return !at_end() && rest_.front() >= '0' && rest_.front() <= '9'; }
  void require(bool holds) { sound_ = sound_ && holds; }

  // Passes the next character if it is one of these.
  bool skip(std::string_view characters) {
    if (at_end() || std::ranges::find(characters, rest_.front()) == characters.end()) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int number(int digits, int max) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits) {
      value = 10 * value + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    require(digits == 0 && value <= max);
    return value;
  }

  // Whether minutes or seconds follow, after a colon or, in the basic format, at once.
  bool has_field(bool extended) { return extended ? skip(":") : at_digit(); }

 private:
  std::string_view rest_;
  bool sound_ = true;
};

// Digits past nanoseconds are dropped.
double read_fraction(Scanner& in) {
  constexpr int kNanoseconds = 1'000'000'000;
  in.require(in.at_digit());
  int ticks = 0;
  for (int place = kNanoseconds / 10; in.at_digit(); place /= 10) ticks += place * in.number(1, 9);
  return seconds_of(ticks, kNanoseconds);
}

std::optional<std::int32_t> read_offset(Scanner& in) {
  if (in.skip("Zz")) return 0;
  const bool behind = in.skip("-");
  if (!behind && !in.skip("+")) return std::nullopt;
  std::int32_t offset = 3600 * in.number(2, 23);
  if (in.skip(":") || in.at_digit()) offset += 60 * in.number(2, 59);
  // Local mean times, which zones had before about 1900, are no whole minutes from UTC.
  if (in.skip(":")) offset += in.number(2, 59);
  return behind ? -offset : offset;
}

std::string_view trimmed(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace

double seconds_of(std::int64_t ticks, std::int64_t ticks_per_second) {
  std::int64_t whole = ticks / ticks_per_second;
  std::int64_t rest = ticks % ticks_per_second;
  if (rest < 0) {
    --whole;
    rest += ticks_per_second;
  }
  return static_cast<double>(whole) +
         static_cast<double>(rest) / static_cast<double>(ticks_per_second);
}

std::int64_t days_of(int year, int month, int day) {
  return std::chrono::sys_days(calendar_date(year, month, day)).time_since_epoch().count();
}

std::optional<Timestamp> parse_iso_date(std::string_view text) {
  Scanner in(trimmed(text));
  const int year = in.number(4, 9999);
  // With the year first, slashes leave no doubt of the order either.
  const bool slashed = in.skip("/");
  const bool extended = slashed || in.skip("-");
  const int month = in.number(2, 12);
  in.require(!extended || in.skip(slashed ? "/" : "-"));
  const int day = in.number(2, 31);
  if (!calendar_date(year, month, day).ok()) return std::nullopt;

  std::int64_t whole = days_of(year, month, day) * kSecondsPerDay;
  double fraction = 0;
  std::optional<std::int32_t> offset;
  if (in.skip(extended ? "Tt " : "Tt")) {
    const std::int64_t hour = in.number(2, 24);
    std::int64_t rest = 0;
    if (in.has_field(extended)) {
      rest = std::int64_t{60} * in.number(2, 59);
      if (in.has_field(extended)) {
        rest += in.number(2, 60);  // A leap second reads as the second after it.
        if (in.skip(".,")) fraction = read_fraction(in);
      }
    }
    // 24:00 is the end of the day.
    in.require(hour < 24 || (rest == 0 && fraction == 0));
    in.skip(" ");
    offset = read_offset(in);
    whole += 3600 * hour + rest - offset.value_or(0);
  } else {
    in.require(extended);
  }
  if (!in.succeeded()) return std::nullopt;
  return Timestamp{static_cast<double>(whole) + fraction, offset};
}

}  // namespace condex
