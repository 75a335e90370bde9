#include "data/raw_values.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

namespace condex {
namespace {

double number_at(Numbers numbers, Index position) {
  double number = 0;
  numbers.visit([&](const auto* values) { number = values[position]; });
  return number;
}

bool any_nan(Numbers numbers, Index first, Index count, Index stride) {
  // A number and not a flag, and a loop of its own for adjacent values, so that it vectorizes.
  double found = 0;
  numbers.visit([&](const auto* all) {
    const auto* values = all + first;
    if (stride == 1) {
      for (Index i = 0; i < count; ++i) found = std::isnan(values[i]) ? 1 : found;
    } else {
      for (Index i = 0; i < count; ++i) found = std::isnan(values[i * stride]) ? 1 : found;
    }
  });
  return found != 0;
}

// Reads the matrix in the order in which it lies in memory.
void mark_missing(const DenseMatrix& matrix, Index rows, std::vector<char>& missing) {
  const Index width = std::ssize(missing);
  if (std::abs(matrix.row_stride) <= std::abs(matrix.column_stride)) {
    for (Index j = 0; j < width; ++j) {
      missing[j] = char{any_nan(matrix.values, j * matrix.column_stride, rows, matrix.row_stride)};
    }
    return;
  }
  for (Index i = 0; i < rows; ++i) {
    const Index first = i * matrix.row_stride;
    if (!any_nan(matrix.values, first, width, matrix.column_stride)) continue;
    for (Index j = 0; j < width; ++j) {
      missing[j] |= char{std::isnan(number_at(matrix.values, first + j * matrix.column_stride))};
    }
  }
}

void mark_missing(const SparseMatrix& matrix, Index /*rows*/, std::vector<char>& missing) {
  for (Index entry = matrix.row_starts.front(); entry < matrix.row_starts.back(); ++entry) {
    if (std::isnan(number_at(matrix.values, entry))) missing[matrix.columns[entry]] = 1;
  }
}

void mark_missing(const Frame& frame, Index rows, std::vector<char>& missing) {
  for (std::size_t j = 0; j < frame.size(); ++j) {
    if (const auto* numbers = std::get_if<NumberColumn>(&frame[j])) {
      missing[j] = char{any_nan(numbers->values, 0, rows, numbers->stride)};
      continue;
    }
    const auto& text = std::get<TextColumn>(frame[j]);
    for (Index i = 0; i < rows && missing[j] == 0; ++i) {
      missing[j] = char{raw_text(text, i) == nullptr};
    }
  }
}

}  // namespace

Schema raw_schema(const Table& piece) {
  std::vector<Column> columns(piece.width);
  for (Index j = 0; j < piece.width; ++j) {
    if (piece.text_column(j) == nullptr) continue;
    columns[j].kind = ColumnKind::category;
    columns[j].levels = Labels(std::vector<std::string>());
  }
  return {std::move(columns), false};
}

double raw_number(const Table& piece, Index row, Index column, double absent) {
  if (const auto* dense = std::get_if<DenseMatrix>(&piece.storage)) {
    return number_at(dense->values, row * dense->row_stride + column * dense->column_stride);
  }
  if (const auto* sparse = std::get_if<SparseMatrix>(&piece.storage)) {
    const auto first = sparse->columns.begin();
    const auto end = first + sparse->row_starts[row + 1];
    const auto found = std::lower_bound(first + sparse->row_starts[row], end, column);
    return found != end && *found == column ? number_at(sparse->values, found - first) : absent;
  }
  const auto& numbers = std::get<NumberColumn>(std::get<Frame>(piece.storage)[column]);
  return number_at(numbers.values, row * numbers.stride);
}

const std::string* raw_text(const TextColumn& column, Index row) {
  const auto entry = static_cast<std::uint32_t>(column.positions[row]);
  return entry < column.dictionary.size() ? &column.dictionary[entry] : nullptr;
}

std::vector<char> used_entries(const TextColumn& column, Index rows) {
  std::vector<char> used(column.dictionary.size());
  for (const std::int32_t position : std::span(column.positions, rows)) {
    if (position >= 0 && position < std::ssize(used)) used[position] = 1;
  }
  return used;
}

std::vector<char> has_missing(const Table& piece) {
  std::vector<char> missing(piece.width);
  if (const auto* dense = std::get_if<DenseMatrix>(&piece.storage)) {
    mark_missing(*dense, piece.rows, missing);
  } else if (const auto* sparse = std::get_if<SparseMatrix>(&piece.storage)) {
    mark_missing(*sparse, piece.rows, missing);
  } else {
    mark_missing(std::get<Frame>(piece.storage), piece.rows, missing);
  }
  return missing;
}

}  // namespace condex
