#include "model/linear.hpp"

#include <algorithm>

namespace condex {
namespace {

bool are_finite(std::span<const double> values, Index count) {
  return std::ssize(values) == count &&
         std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

bool suit(const Slopes& slopes, const Schema& schema, Index outputs) {
  const auto is_column = [&](Index j) { return j >= 0 && j < schema.coded_width(); };
  return is_column(slopes.number) && !schema[slopes.number].is_category() &&
         is_column(slopes.category) && schema[slopes.category].is_category() &&
         std::isfinite(slopes.centre) && slopes.bounds.are_sound() &&
         are_finite(slopes.table, (schema[slopes.category].levels.size() + 1) * outputs);
}

}  // namespace

void Linear::check() const {
  if (outputs < 1 || !are_finite(centre, encoder.features()) ||
      !are_finite(coefficients, encoder.features() * outputs)) {
    fail("a linear term needs a finite centre and coefficients for each feature");
  }
  for (const Slopes& some : slopes) {
    if (!suit(some, encoder.schema(), outputs)) fail("a linear term's slopes suit no columns");
  }
}

}  // namespace condex
