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
