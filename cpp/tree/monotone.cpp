#include "tree/monotone.hpp"

#include <algorithm>
#include <vector>

#include "tree/split_search.hpp"

namespace condex::tree {

void enforce_monotone(std::span<const int> monotone, Tree& tree) {
  const std::vector<TreeNode>& nodes = tree.nodes;
  const Index size = std::ssize(nodes);
  std::vector<double> means(size);
  for (Index i = size - 1; i >= 0; --i) {
    const TreeNode& node = nodes[i];
    const auto part = [&](Index child) { return means[child] * nodes[child].cover / node.cover; };
    means[i] = node.is_leaf() ? tree.value(node)[0] : part(node.left) + part(node.left + 1);
  }
  std::vector<Bounds> bounds(size);
  for (Index i = 0; i < size; ++i) {
    const TreeNode& node = nodes[i];
    const auto clamp = [&](double value) {
      return std::clamp(value, bounds[i].low, bounds[i].high);
    };
    if (node.is_leaf()) {
      tree.value(node)[0] = clamp(tree.value(node)[0]);
      continue;
    }
    Bounds& left = bounds[node.left] = bounds[i];
    Bounds& right = bounds[node.left + 1] = bounds[i];
    const int sign = node.feature < std::ssize(monotone) ? monotone[node.feature] : 0;
    if (sign == 0) continue;
    const double middle = clamp((means[node.left] + means[node.left + 1]) / 2);
    (sign > 0 ? left : right).high = middle;
    (sign > 0 ? right : left).low = middle;
  }
}

}  // namespace condex::tree
