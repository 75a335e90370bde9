#include "data/schema.hpp"

namespace condex {

double Schema::code_text(Index column, std::string_view label) const {
  const Labels& levels = columns_[column].levels;
  if (!levels.is_text()) {
    fail(describe(column), " held numbers or dates at fit, but now holds text such as '", label,
         "'; convert it, for example with float or datetime.fromisoformat");
  }
  return levels.code(label);
}

}  // namespace condex
