#include "serving/forest_inputs.hpp"

#include <algorithm>
#include <numeric>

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
  }
  std::partial_sum(column_starts_.begin(), column_starts_.end(), column_starts_.begin());
}

void ForestInputs::read(Index input, const Rows& rows, Range range, double* out) const {
  const ForestInput& source = inputs_[input];
  rows.read_column(source.column, range, out);
  if (source.table != nullptr) std::transform(out, out + range.size(), out, source);
}

}  // namespace condex
