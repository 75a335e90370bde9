#include "data/schema.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "data/rows.hpp"

namespace condex {
namespace {

Labels occurring_texts(const TextColumn& column, Index rows) {
  std::vector<char> occurs(column.dictionary.size());
  for (const std::int32_t position : std::span(column.positions, rows)) {
    if (position >= 0 && position < std::ssize(occurs)) occurs[position] = 1;
  }
  std::vector<std::string> texts;
  for (Index i = 0; i < std::ssize(occurs); ++i) {
    if (occurs[i] != 0) texts.push_back(column.dictionary[i]);
  }
  return Labels(std::move(texts));
}

Labels occurring_numbers(const Rows& raw, Index column) {
  constexpr Index kBlock = 4096;
  std::unordered_set<double> seen;
  std::vector<double> values(kBlock);
  for (Index b = 0; b < raw.all().blocks(kBlock); ++b) {
    const Range block = raw.all().block(b, kBlock);
    raw.read_column(column, block, values.data());
    for (const double value : std::span(values).first(block.size())) {
      if (!std::isnan(value)) seen.insert(value);
    }
  }
  return Labels(std::vector<double>(seen.begin(), seen.end()));
}

}  // namespace

Schema::Schema(std::vector<Column> columns, bool named)
    : columns_(std::move(columns)), named_(named) {
  for (Index j = 0; j < width(); ++j) {
    if (columns_[j].is_category()) categories_.push_back(j);
  }
}

Schema Schema::infer(const Table& table, std::vector<std::string> names,
                     std::span<const Index> categorical) {
  const bool named = !names.empty();
  names.resize(table.width);
  std::vector<Column> columns(table.width);
  for (Index j = 0; j < table.width; ++j) {
    columns[j].name = std::move(names[j]);
    if (const TextColumn* text = table.text_column(j)) {
      columns[j].kind = ColumnKind::category;
      columns[j].levels = occurring_texts(*text, table.rows);
    }
  }
  // Under this schema the remaining categories still read as their raw numbers.
  const Schema text_only(columns, named);
  const Rows raw(table, text_only);
  for (const Index j : categorical) {
    if (columns.at(j).is_category()) continue;
    columns[j].kind = ColumnKind::category;
    columns[j].levels = occurring_numbers(raw, j);
  }
  return {std::move(columns), named};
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
