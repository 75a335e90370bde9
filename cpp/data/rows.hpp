// A table seen through a schema: the one way in which learners and models read their input. It
// hands out blocks of coded values and never copies the table, which may be a memory map.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/schema.hpp"
#include "data/table.hpp"

namespace condex {

// Cheap to copy. The table and the schema must outlive it.
class Rows {
 public:
  // Throws InputError if the table has another width, or text where the schema has numbers.
  Rows(const Table& table, const Schema& schema);

  Index size() const { return selection_ ? std::ssize(*selection_) : table_->rows; }
  Range all() const { return {0, size()}; }
  Index width() const { return table_->width; }
  const Schema& schema() const { return *schema_; }
  const Table& table() const { return *table_; }

  // These rows at the given indices.
  Rows select(std::vector<Index> indices) const;
  bool is_selection() const { return selection_ != nullptr; }
  // Where a row lies in the table.
  Index position(Index row) const { return selection_ ? (*selection_)[row] : row; }

  // Coded rows, one after another.
  void read(Range rows, double* out) const;
  // One column's coded values, `stride` apart.
  void read_column(Index column, Range rows, double* out, Index stride = 1) const;

  bool is_sparse() const { return std::holds_alternative<SparseMatrix>(table_->storage); }
  // Calls `visit(i, column, coded value)` for what a sparse table stores in the range's ith row.
  template <class Visitor>
  void for_entries(Range rows, const Visitor& visit) const {
    const auto& sparse = std::get<SparseMatrix>(table_->storage);
    const bool coded = !schema_->categories().empty();
    sparse.values.visit([&](const auto* values) {
      for (Index i = 0; i < rows.size(); ++i) {
        const Index at = position(rows.begin + i);
        for (Index entry = sparse.row_starts[at]; entry < sparse.row_starts[at + 1]; ++entry) {
          const Index column = sparse.columns[entry];
          visit(i, column, coded ? code(column, values[entry]) : values[entry]);
        }
      }
    });
  }
  // A raw number of this column as it is coded.
  double code(Index column, double number) const {
    const Column& described = (*schema_)[column];
    return described.is_category() ? described.levels.code(number) : number;
  }

 private:
  template <class Visitor>
  void for_positions(Range rows, const Visitor& visit) const;
  void read_raw_column(Index column, Range rows, double* out, Index stride) const;

  const Table* table_;
  const Schema* schema_;
  std::shared_ptr<const std::vector<Index>> selection_;
  // For each text column of a frame, the code of each entry in its dictionary.
  std::shared_ptr<const std::vector<std::vector<double>>> dictionary_codes_;
};

}  // namespace condex
