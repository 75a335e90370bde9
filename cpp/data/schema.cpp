#include "data/schema.hpp"

#include <utility>

namespace condex {
Schema::Schema(std::vector<Column> columns, bool named)
    : columns_(std::move(columns)), named_(named) {
  for (Index j = 0; j < width(); ++j) {
    if (columns_[j].is_category()) categories_.push_back(j);
  }
}

std::string Schema::describe(Index column) const {
  return named_ ? concat("column '", columns_[column].name, "'") : concat("column ", column);
}

double Schema::code_text(Index column, std::string_view label) const {
  const Labels& levels = columns_[column].levels;
  if (!levels.is_text()) {
    fail(describe(column), " held numbers or dates at fit, but now holds text such as '", label,
         "'; convert it, for example with float or datetime.fromisoformat");
  }
  return levels.code(label);
}

}  // namespace condex
