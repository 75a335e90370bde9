#include "data/derived.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

namespace condex {
namespace {

constexpr double kMaxPhases = 1024;

enum class Operand : std::uint8_t { none, date, number, category };

struct Signature {
  const char* name;
  Operand first;
  Operand second = Operand::none;
  double period = 0;
};

// By Operation.
constexpr std::array kSignatures{
    Signature{"time_of_day", Operand::date, Operand::none, 24},
    Signature{"weekday", Operand::date, Operand::none, 7},
    Signature{"day_of_month", Operand::date, Operand::none, 31},
    Signature{"month", Operand::date, Operand::none, 12},
    Signature{"day_of_year", Operand::date, Operand::none, 365.25},
    Signature{"sum", Operand::number, Operand::number},
    Signature{"difference", Operand::number, Operand::number},
    Signature{"ratio", Operand::number, Operand::number},
    Signature{"product", Operand::number, Operand::number},
    Signature{"lookup", Operand::category},
    Signature{"cross", Operand::category, Operand::category},
    Signature{"levels", Operand::number},
    Signature{"phase", Operand::number},
};
static_assert(kSignatures.size() == static_cast<std::size_t>(Operation::last) + 1);

const Signature& signature_of(Operation operation) {
  return kSignatures.at(static_cast<std::size_t>(operation));
}

bool suits(Operand operand, Index position, std::span<const Column> columns) {
  if (operand == Operand::none) return position == DerivedFeature::kNone;
  if (position < 0 || position >= std::ssize(columns)) return false;
  const Column& column = columns[position];
  if (operand == Operand::date) return column.kind == ColumnKind::date;
  return column.role == ColumnRole::feature &&
         column.is_category() == (operand == Operand::category);
}

bool lists_levels(Operation operation) {
  return operation == Operation::cross || operation == Operation::levels;
}

bool has_suitable_values(const DerivedFeature& feature, const Column& first) {
  const std::vector<double>& values = feature.values;
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return false;
  if (feature.operation == Operation::phase) {
    return values.size() == 3 && values[1] > 0 && values[2] == std::floor(values[2]) &&
           values[2] >= 1 && values[2] <= kMaxPhases;
  }
  if (lists_levels(feature.operation)) {
    return std::ranges::adjacent_find(values, std::greater_equal<>{}) == values.end();
  }
  return std::ssize(values) ==
         (feature.operation == Operation::lookup ? first.levels.size() + 1 : 0);
}

double calendar_part(Operation part, double utc, const Zone& zone) {
  if (!(std::abs(utc) <= kFarthestDate)) return kMissing;
  const LocalTime time(utc, zone);
  if (part == Operation::time_of_day) return time.hours();
  if (part == Operation::weekday) return time.weekday();
  if (part == Operation::day_of_month) return time.day_of_month();
  return part == Operation::month ? time.month() : time.day_of_year();
}

double finite_or_missing(double value) { return std::isfinite(value) ? value : kMissing; }

double phase_of(double value, double origin, double step, double phases) {
  const double rest = std::fmod(std::floor((value - origin) / step + 0.5), phases);
  return rest < 0 ? rest + phases : rest;
}

double position_in(std::span<const double> sorted, double key) {
  const auto found = std::ranges::lower_bound(sorted, key);
  if (found == sorted.end() || *found != key) return kMissing;
  return static_cast<double>(found - sorted.begin());
}

}  // namespace

const char* name_of(Operation operation) { return signature_of(operation).name; }

double DerivedFeature::period() const { return signature_of(operation).period; }

Column DerivedFeature::column(std::span<const Column> earlier) const {
  const Signature& signature = signature_of(operation);
  if (!suits(signature.first, first, earlier) || !suits(signature.second, second, earlier)) {
    fail("the feature '", signature.name, "' cannot take these columns");
  }
  if (!has_suitable_values(*this, earlier[first]) || (as_levels && signature.period == 0)) {
    fail("the feature '", signature.name, "' cannot take these values");
  }
  Column result{.name = signature.name};
  if (!counts_from_zero() && !lists_levels(operation)) return result;
  std::vector<double> levels = values;
  if (counts_from_zero()) {
    levels.resize(static_cast<std::size_t>(as_levels ? std::ceil(signature.period) : values[2]));
    std::iota(levels.begin(), levels.end(), 0.0);
  }
  result.kind = ColumnKind::category;
  result.levels = Labels(std::move(levels));
  return result;
}

double DerivedFeature::operator()(double a, double b, std::span<const Column> columns) const {
  switch (operation) {
    case Operation::sum:
      return finite_or_missing(a + b);
    case Operation::difference:
      return finite_or_missing(a - b);
    case Operation::ratio:
      return finite_or_missing(a / b);
    case Operation::product:
      return finite_or_missing(a * b);
    case Operation::lookup:
      return values[level_slot(a, std::ssize(values) - 1)];
    case Operation::cross: {
      const Index across = columns[second].levels.size();
      const Index pair =
          level_slot(a, columns[first].levels.size()) * (across + 1) + level_slot(b, across);
      return position_in(values, static_cast<double>(pair));
    }
    case Operation::levels:
      return position_in(values, a);
    case Operation::phase:
      return finite_or_missing(phase_of(a, values[0], values[1], values[2]));
    default: {
      const double part = calendar_part(operation, a, columns[first].zone);
      return as_levels ? std::floor(part) : part;
    }
  }
}

}  // namespace condex
