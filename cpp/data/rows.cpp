#include "data/rows.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace condex {
namespace {

std::vector<double> code_dictionary(const TextColumn& text, const Schema& schema, Index column) {
  std::vector<double> codes;
  codes.reserve(text.dictionary.size());
  for (const std::string& label : text.dictionary) codes.push_back(schema.code_text(column, label));
  return codes;
}

}  // namespace

Rows::Rows(const Table& table, const Schema& schema) : table_(&table), schema_(&schema) {
  if (table.width != schema.width()) {
    fail("X has ", table.width, " features, but the model is expecting ", schema.width(),
         " features as input");
  }
  if (!std::holds_alternative<Frame>(table.storage)) return;
  std::vector<std::vector<double>> codes(table.width);
  for (Index j = 0; j < table.width; ++j) {
    if (const TextColumn* text = table.text_column(j)) codes[j] = code_dictionary(*text, schema, j);
  }
  dictionary_codes_ = std::make_shared<const decltype(codes)>(std::move(codes));
}

Rows Rows::select(std::vector<Index> indices) const {
  for (Index& index : indices) {
    if (index < 0 || index >= size()) fail("row ", index, " is outside the ", size(), " rows");
    index = position(index);
  }
  Rows selected = *this;
  selected.selection_ = std::make_shared<const std::vector<Index>>(std::move(indices));
  return selected;
}

// Calls `visit(i, position)` for the range's ith row. Two loops, so that the first vectorizes.
template <class Visitor>
void Rows::for_positions(Range rows, const Visitor& visit) const {
  if (!selection_) {
    for (Index i = 0; i < rows.size(); ++i) visit(i, rows.begin + i);
  } else {
    const Index* positions = selection_->data() + rows.begin;
    for (Index i = 0; i < rows.size(); ++i) visit(i, positions[i]);
  }
}

void Rows::read(Range rows, double* out) const {
  const Index columns = width();
  const auto* dense = std::get_if<DenseMatrix>(&table_->storage);
  if (dense != nullptr && std::abs(dense->column_stride) <= std::abs(dense->row_stride)) {
    dense->values.visit([&](const auto* values) {
      for_positions(rows, [&](Index i, Index at) {
        const auto* row = values + at * dense->row_stride;
        for (Index j = 0; j < columns; ++j) out[i * columns + j] = row[j * dense->column_stride];
      });
    });
  } else if (is_sparse()) {
    std::fill_n(out, rows.size() * columns, 0.0);
    for (const Index j : schema_->categories()) {
      for (Index i = 0; i < rows.size(); ++i) out[i * columns + j] = code(j, 0);
    }
    for_entries(rows, [&](Index i, Index j, double value) { out[i * columns + j] = value; });
    return;
  } else {
    for (Index j = 0; j < columns; ++j) read_column(j, rows, out + j, columns);
    return;
  }
  if (schema_->categories().empty()) return;
  for (Index i = 0; i < rows.size(); ++i) schema_->code_row(out + i * columns);
}

void Rows::read_column(Index column, Range rows, double* out, Index stride) const {
  if (const TextColumn* text = table_->text_column(column)) {
    const std::vector<double>& codes = (*dictionary_codes_)[column];
    for_positions(rows, [&](Index i, Index at) {
      const auto entry = static_cast<std::uint32_t>(text->positions[at]);
      out[i * stride] = entry < codes.size() ? codes[entry] : kMissing;
    });
    return;
  }
  read_raw_column(column, rows, out, stride);
  if (const Column& described = (*schema_)[column]; described.is_category()) {
    for (Index i = 0; i < rows.size(); ++i)
      out[i * stride] = described.levels.code(out[i * stride]);
  }
}

void Rows::read_raw_column(Index column, Range rows, double* out, Index stride) const {
  const auto copy = [&](Numbers numbers, Index first, Index step) {
    numbers.visit([&](const auto* values) {
      for_positions(rows, [&](Index i, Index at) { out[i * stride] = values[first + at * step]; });
    });
  };
  if (const auto* dense = std::get_if<DenseMatrix>(&table_->storage)) {
    copy(dense->values, column * dense->column_stride, dense->row_stride);
  } else if (const auto* sparse = std::get_if<SparseMatrix>(&table_->storage)) {
    sparse->values.visit([&](const auto* values) {
      for_positions(rows, [&](Index i, Index at) {
        const auto first = sparse->columns.begin();
        const auto end = first + sparse->row_starts[at + 1];
        const auto found = std::lower_bound(first + sparse->row_starts[at], end, column);
        out[i * stride] = found != end && *found == column ? values[found - first] : 0;
      });
    });
  } else {
    const auto& numbers = std::get<NumberColumn>(std::get<Frame>(table_->storage)[column]);
    copy(numbers.values, 0, numbers.stride);
  }
}

}  // namespace condex
