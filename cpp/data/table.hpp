// Views of a caller's raw data, in the layouts that it comes in. Nothing here owns or copies it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/index.hpp"
#include "data/placement.hpp"

namespace condex {

enum class Precision : std::uint8_t { float32, float64 };

// Aligned floating-point numbers of either width.
struct Numbers {
  const void* data;
  Precision precision;

  // Calls `visitor` with the typed pointer.
  template <class Visitor>
  void visit(const Visitor& visitor) const {
    if (precision == Precision::float32) {
      visitor(static_cast<const float*>(data));
    } else {
      visitor(static_cast<const double*>(data));
    }
  }
};

// Strides count elements, and may be zero or negative.
struct DenseMatrix {
  Numbers values;
  Index row_stride;
  Index column_stride;
};

// Compressed sparse rows. An absent entry is Schema::absent, and no entry is stored twice.
struct SparseMatrix {
  Numbers values;
  std::span<const std::int64_t> row_starts;
  std::span<const std::int32_t> columns;
};

struct NumberColumn {
  Numbers values;
  Index stride;
};

// Positions in a dictionary of labels, which may come in any order. Any other position is missing.
struct TextColumn {
  const std::int32_t* positions;
  std::vector<std::string> dictionary;
};

using FrameColumn = std::variant<NumberColumn, TextColumn>;
using Frame = std::vector<FrameColumn>;

struct Table;

// Tables of one width, one below another, such as the batches of a file. None is itself in pieces.
struct Pieces {
  std::vector<const Table*> tables;
  // Each one's first row, and then the number of rows.
  std::vector<Index> starts{0};
  bool all_sparse = true;

  Range rows(Index piece) const { return {starts[piece], starts[piece + 1]}; }
  Index holding(Index row) const {
    return std::ranges::upper_bound(starts, row) - starts.begin() - 1;
  }
};

struct Table {
  Index rows;
  Index width;
  std::variant<DenseMatrix, SparseMatrix, Frame, Pieces> storage;
  // Null, unless these rows are one member's share of a team's.
  std::shared_ptr<const Placement> placement{};

  // A table that is not in pieces is its own only piece.
  Index pieces() const {
    const auto* parts = std::get_if<Pieces>(&storage);
    return parts != nullptr ? std::ssize(parts->tables) : 1;
  }
  const Table& piece(Index number) const {
    const auto* parts = std::get_if<Pieces>(&storage);
    return parts != nullptr ? *parts->tables[number] : *this;
  }

  bool is_sparse() const {
    const auto* parts = std::get_if<Pieces>(&storage);
    return parts != nullptr ? parts->all_sparse : std::holds_alternative<SparseMatrix>(storage);
  }

  // The column, if this is a frame and it holds text.
  const TextColumn* text_column(Index column) const {
    const auto* frame = std::get_if<Frame>(&storage);
    return frame != nullptr ? std::get_if<TextColumn>(&(*frame)[column]) : nullptr;
  }
};

}  // namespace condex
