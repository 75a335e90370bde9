// What text in a row stands for: a label's code, or a date.

#include "data/checks.hpp"
#include "data/iso_date.hpp"
#include "data/schema.hpp"

namespace condex {
namespace {

double code_date(const Schema& schema, Index column, std::string_view text) {
  if (text.empty()) return kMissing;
  const std::optional<Timestamp> date = parse_iso_date(text);
  if (!date) {
    fail(schema.describe(column), " held dates at fit, but now holds text such as '", text,
         "'; write dates in ISO 8601, as in 2024-03-31 or 2024-03-31T09:30:00+02:00");
  }
  check_form(schema, column, date->offset ? Form::aware_date : Form::naive_date);
  return date->seconds;
}

}  // namespace

double Schema::code_text(Index column, std::string_view label) const {
  const Column& described = (*this)[column];
  if (described.levels.is_text()) {
    return typed() ? described.levels.match(label) : described.levels.code(label);
  }
  if (described.kind == ColumnKind::date) return code_date(*this, column, label);
  const bool is_duration = described.kind == ColumnKind::duration;
  const char* known = is_duration ? "durations" : "numbers";
  const bool may_be_dates = !typed() || described.has_labels();
  fail(describe(column), " held ", may_be_dates ? "numbers or dates" : known,
       " at fit, but now holds text such as '", label, "'; convert it, for example with ",
       is_duration ? "pandas.to_timedelta" : "float",
       may_be_dates ? " or datetime.fromisoformat" : "");
}

}  // namespace condex
