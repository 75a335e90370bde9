#include "serving/forest_leaves.hpp"

#include <algorithm>
#include <array>

#include "simd/loops.hpp"

namespace condex {

SplitOrder::SplitOrder(const Tree& tree) : numbers(tree.nodes.size()) {
  splits.reserve(tree.leaves());
  if (!tree.nodes[0].is_leaf()) splits.push_back(0);
  for (std::int32_t i = 0; i < std::ssize(splits); ++i) {
    const std::int32_t left = tree.nodes[splits[i]].left;
    numbers[left] = numbers[splits[i]];
    numbers[left + 1] = i + 1;
    for (const std::int32_t child : {left, left + 1}) {
      if (!tree.nodes[child].is_leaf()) splits.push_back(child);
    }
  }
}

ForestLeaves::ForestLeaves(Trees trees) {
  constexpr double kNanosecondsPerValue = 0.1;
  for (const Tree& tree : trees) trees_.push_back(&tree);
  // No tree moves past one with vectors, which may share its output.
  for (auto first = trees_.begin(); first != trees_.end();) {
    const auto has_vectors = [](const Tree* tree) { return tree->outputs > 1; };
    const auto last = std::find_if(first, trees_.end(), has_vectors);
    std::ranges::stable_sort(first, last, {}, &Tree::output);
    first = std::find_if_not(last, trees_.end(), has_vectors);
  }
  const Index lanes = simd::loops().forest.doubles_per_register;
  Index size = 0;
  for (const Tree* tree : trees_) {
    const Index stride = tree->outputs == 1 ? 1 : round_up(tree->outputs, lanes);
    const Index number = std::ssize(starts_);
    if (groups_.empty() || groups_.back().output != tree->output ||
        groups_.back().outputs != tree->outputs) {
      groups_.push_back({{number, number}, tree->output, tree->outputs, stride});
    }
    ++groups_.back().trees.end;
    starts_.push_back(stride == 1 ? size : round_up(size, lanes));
    size = starts_.back() + tree->leaves() * stride;
    max_stride_ = std::max(max_stride_, stride);
    if (stride > 1) nanoseconds_ += kNanosecondsPerValue * static_cast<double>(stride);
  }
  values_.resize(size);
  for (const TreeGroup& group : groups_) {
    for (Index t = group.trees.begin; t < group.trees.end; ++t) {
      const Tree& tree = *trees_[t];
      const std::vector<std::int32_t> numbers = SplitOrder(tree).numbers;
      for (std::size_t i = 0; i < numbers.size(); ++i) {
        if (!tree.nodes[i].is_leaf()) continue;
        std::ranges::copy(tree.value(tree.nodes[i]),
                          &values_[starts_[t] + numbers[i] * group.stride]);
      }
    }
  }
}

void ForestLeaves::add(const std::uint8_t* numbers, double* sums, double* scores) const {
  constexpr Index kTogether = 256;
  for (const TreeGroup& group : groups_) {
    if (group.outputs == 1) {
      double score = scores[group.output];
      for (Index t = group.trees.begin; t < group.trees.end; ++t) {
        score += values_[starts_[t] + numbers[t]];
      }
      scores[group.output] = score;
      continue;
    }
    for (const Range trees : group.trees.split(kTogether)) {
      std::array<Index, kTogether> places;
      Index* last = places.data();
      for (Index t = trees.begin; t < trees.end; ++t) {
        *last++ = starts_[t] + numbers[t] * group.stride;
      }
      add_vectors(group, {places.data(), last}, sums, scores);
    }
  }
}

void ForestLeaves::add_vectors(const TreeGroup& group, std::span<const Index> places, double* sums,
                               double* scores) const {
  std::fill(std::copy_n(scores + group.output, group.outputs, sums), sums + group.stride, 0);
  simd::loops().forest.add_vectors(values(), places.data(), std::ssize(places), group.stride, sums);
  std::copy_n(sums, group.outputs, scores + group.output);
}

}  // namespace condex
