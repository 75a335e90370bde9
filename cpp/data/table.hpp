// Views of a caller's raw data, in the layouts that it comes in. Nothing here owns or copies it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/index.hpp"

namespace condex {

enum class Precision : std::uint8_t { float32, float64, last = float64 };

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

// Compressed sparse rows. An absent entry is zero, and no entry is stored twice.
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

struct Table {
  Index rows;
  Index width;
  std::variant<DenseMatrix, SparseMatrix, Frame> storage;

  // The column, if it holds text.
  const TextColumn* text_column(Index column) const {
    const auto* frame = std::get_if<Frame>(&storage);
    return frame != nullptr ? std::get_if<TextColumn>(&(*frame)[column]) : nullptr;
  }
};

}  // namespace condex
