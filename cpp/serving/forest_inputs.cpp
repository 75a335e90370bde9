#include "serving/forest_inputs.hpp"

#include <algorithm>
#include <numeric>

#include "base/scratch.hpp"

namespace condex {

ForestInputs::ForestInputs(const Forest& forest, Trees trees)
    : leaves_(trees),
      outputs_(forest.outputs),
      input_of_(forest.width + forest.tables.size(), -1),
      column_starts_(forest.width + 1) {
  for (const Tree& tree : trees) {
    for (const TreeNode& node : tree.nodes) {
      if (node.is_leaf() || input_of_[node.feature] >= 0) continue;
      input_of_[node.feature] = 0;
      inputs_.push_back({.feature = node.feature,
                         .column = forest.column_of(node.feature),
                         .table = forest.table_of(node.feature),
                         .has_levels = node.level_set != TreeNode::kNone});
    }
  }
  std::ranges::sort(inputs_, {}, &ForestInput::column);
  for (Index input = 0; input < size(); ++input) {
    input_of_[inputs_[input].feature] = static_cast<std::int32_t>(input);
    ++column_starts_[inputs_[input].column + 1];
    columns_.push_back(static_cast<std::int32_t>(inputs_[input].column));
    if (inputs_[input].table != nullptr) looked_up_.push_back(static_cast<std::int32_t>(input));
  }
  std::partial_sum(column_starts_.begin(), column_starts_.end(), column_starts_.begin());
}

void ForestInputs::for_rows(const Rows& rows, Range range,
                            FunctionRef<void(Index, const double*)> visit) const {
  constexpr Index kTile = 16;
  // Reading one column of a few rows takes as long as reading this many with the rest of the rows.
  constexpr Index kColumnsPerInput = 4;
  const bool whole = rows.width() <= kColumnsPerInput * size();
  const Index max_rows = std::min(kTile, range.size());
  Scratch scratch;
  auto* coded = scratch.take<double>(whole ? max_rows * rows.width() : 0);
  auto* values = scratch.take<double>(max_rows * size());
  for (const Range tile : range.split(kTile)) {
    const auto value = [&](Index i, Index input) -> double& { return values[i * size() + input]; };
    if (whole) {
      const double* first = rows.view(tile, coded);
      for (Index i = 0; i < tile.size(); ++i) read(first + i * rows.width(), &value(i, 0));
    } else if (rows.is_sparse()) {
      for (Index input = 0; input < size(); ++input) values[input] = absent(input, rows);
      for (Index i = 1; i < tile.size(); ++i) std::copy_n(values, size(), &value(i, 0));
      for_entries(rows, tile, [&](Index i, Index input, double found) { value(i, input) = found; });
    } else {
      for (Index input = 0; input < size(); ++input) {
        rows.read_column(columns_[input], tile, &value(0, input), size());
      }
      for (const Index input : looked_up_) {
        for (Index i = 0; i < tile.size(); ++i) value(i, input) = inputs_[input](value(i, input));
      }
    }
    for (Index i = 0; i < tile.size(); ++i) visit(tile.begin - range.begin + i, &value(i, 0));
  }
}

}  // namespace condex
