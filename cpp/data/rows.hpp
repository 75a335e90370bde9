// A table seen through a schema: the one way in which learners and models read their input. It
// hands out blocks of coded values and never copies the table, which may be a memory map.
//
// If the table is one member's share of a team's rows, indices are those of the member's own rows,
// and numbers are those of its Placement. For any other table the two are the same.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "base/random.hpp"
#include "data/schema.hpp"
#include "data/table.hpp"

namespace condex {

// Cheap to copy. The table and the schema must outlive it.
class Rows {
 public:
  // Throws InputError if the table has another width, or text where the schema has numbers.
  Rows(const Table& table, const Schema& schema);

  // The rows that can be read here. A loop goes by this, and a decision by `total`.
  Index size() const { return selection_ ? std::ssize(*selection_) : table_->rows; }
  Range all() const { return {0, size()}; }
  // Of a coded row, derived features included.
  Index width() const { return schema_->coded_width(); }
  const Schema& schema() const { return *schema_; }
  // The same rows with another schema's derived features. Throws InputError if its inputs differ.
  Rows under(const Schema& schema) const;

  const Team& team() const { return placement_ ? placement_->team() : Team::of_one(); }
  Placement placement() const { return placement_ ? *placement_ : Placement(size()); }
  // The rows of the whole team.
  Index total() const { return placement_ ? placement_->total() : size(); }

  // Where a row lies in the table.
  Index position(Index row) const { return selection_ ? (*selection_)[row] : row; }
  // The user's table, which is not the one read if the rows were gathered, and a row's number in
  // it.
  const Table& origin() const { return *origin_; }
  Index identity(Index row) const;

  // Some of the rows that are here, apart from the team.
  Rows part(Range rows) const;
  // The indices of those of the numbered rows that are here.
  std::vector<Index> own(std::span<const Index> numbers) const;

  // The methods from here to `whole` ask the team.

  // These rows at the given indices.
  Rows select(std::vector<Index> indices) const;
  // The numbered rows, all of which every member can read. In a team that takes a copy.
  Rows gather(std::vector<Index> numbers) const;
  // At most `count` rows at random, gathered.
  Rows sample(Random& random, Index count) const { return gather(random.sample(total(), count)); }
  // The same rows at every call.
  Rows sample(Index count) const { return gather(Random(0).sample(total(), count)); }
  // For each of the numbered rows, the `count` values that its holder's `write(index, out)` gives.
  std::vector<double> collect(std::span<const Index> numbers, Index count,
                              FunctionRef<void(Index, double*)> write) const;
  // From a value for each row that is here, those of all the team's rows.
  std::vector<double> whole(std::span<const double> values) const;

  // Coded rows, one after another.
  void read(Range rows, double* out) const;
  // Their input columns alone, with `stride` values from the start of one row to the next.
  void read_inputs(Range rows, double* out, Index stride) const;
  // The same as `read`, from the table itself if it holds them so, or else by way of `buffer`.
  [[nodiscard]] const double* view(Range rows, double* buffer) const;
  // One column's coded values, `stride` apart.
  void read_column(Index column, Range rows, double* out, Index stride = 1) const;

  // The exposures, of which the schema must have a column. Throws InputError for an invalid one.
  void read_exposures(Range rows, double* out) const;

  // Whether `for_entries` can be used.
  bool is_sparse() const { return table_->is_sparse(); }
  // Calls `visit(i, column, coded value)` for what a sparse table stores in the range's ith row,
  // and then for each derived feature in every row, since one need not be zero where its operands
  // are.
  template <class Visitor>
  void for_entries(Range rows, const Visitor& visit) const {
    for_stretches(rows, [&](Index done, const Stretch& stretch) {
      for_entries(stretch, [&](Index i, Index j, double value) { visit(done + i, j, value); });
    });
    std::vector<double> values(schema_->derived().empty() ? 0 : rows.size());
    for (Index j = schema_->width(); j < width(); ++j) {
      read_derived(j, rows, values.data(), 1);
      for (Index i = 0; i < rows.size(); ++i) visit(i, j, values[i]);
    }
  }
  // A raw number of this column as it is coded.
  double code(Index column, double number) const { return (*schema_)[column].code(number); }

 private:
  struct Gathered;

  // Consecutive rows that all lie in one piece of the table.
  struct Stretch {
    const Table* table;
    Index piece;
    Index size;
    // The ith is the piece's row `shift + i`, or `shift + positions[i]` if those are not null.
    Index shift;
    const Index* positions;

    // Calls `visit(i, row of the piece)`. Two loops, so that the first vectorizes.
    template <class Visitor>
    void for_rows(const Visitor& visit) const {
      if (positions == nullptr) {
        for (Index i = 0; i < size; ++i) visit(i, shift + i);
      } else {
        for (Index i = 0; i < size; ++i) visit(i, shift + positions[i]);
      }
    }
  };

  // The longest that starts the range.
  Stretch first_stretch(Range rows) const;

  // Calls `visit(rows before it, stretch)`.
  template <class Visitor>
  void for_stretches(Range rows, const Visitor& visit) const {
    for (Index done = 0; done < rows.size();) {
      const Stretch stretch = first_stretch({rows.begin + done, rows.end});
      visit(done, stretch);
      done += stretch.size;
    }
  }

  template <class Visitor>
  void for_entries(const Stretch& stretch, const Visitor& visit) const {
    const auto& sparse = std::get<SparseMatrix>(stretch.table->storage);
    const bool coded = !schema_->is_plain();
    sparse.values.visit([&](const auto* values) {
      stretch.for_rows([&](Index i, Index at) {
        for (Index entry = sparse.row_starts[at]; entry < sparse.row_starts[at + 1]; ++entry) {
          const Index column = sparse.columns[entry];
          visit(i, column, coded ? code(column, values[entry]) : values[entry]);
        }
      });
    });
  }

  void read_inputs(const Stretch& stretch, double* out, Index stride) const;
  void read_derived(Index column, Range rows, double* out, Index stride) const;
  void read_column(Index column, const Stretch& stretch, double* out, Index stride) const;
  void read_raw_column(Index column, const Stretch& stretch, double* out, Index stride) const;

  const Table* table_;
  const Table* origin_;
  const Schema* schema_;
  std::shared_ptr<const std::vector<Index>> selection_;
  // For each piece and each of its text columns, the code of each entry in the dictionary.
  std::shared_ptr<const std::vector<std::vector<double>>> dictionary_codes_;
  std::shared_ptr<const Placement> placement_;
  // Owns the table, if that is a copy of a team's rows.
  std::shared_ptr<const Gathered> gathered_;
};

}  // namespace condex
