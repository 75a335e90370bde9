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

void Schema::write(ByteWriter& out) const {
  out.flag(named_);
  out.count(width());
  for (const Column& column : columns_) {
    out.array(column.name);
    out.value(column.kind);
    if (column.is_category()) column.levels.write(out);
  }
}

Schema Schema::read(ByteReader& in) {
  const bool named = in.flag();
  std::vector<Column> columns(in.count(sizeof(std::uint64_t)));
  expect_in_file(!columns.empty(), "it has no columns");
  for (Column& column : columns) {
    column.name = in.text();
    column.kind = in.choice(ColumnKind::last);
    if (column.is_category()) column.levels = Labels::read(in);
  }
  return {std::move(columns), named};
}

}  // namespace condex
