#include "tree/interactions.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace condex::tree {

Interactions::Interactions(std::span<const std::vector<Index>> sets, const Schema& schema) {
  if (sets.empty()) return;
  of_column_.resize(schema.width());
  for (std::int32_t number = 0; number < std::ssize(sets); ++number) {
    root_.push_back(number);
    for (const Index column : sets[number]) of_column_.at(column).push_back(number);
  }
  for (Index j = schema.width(); j < schema.coded_width(); ++j) {
    Branch branch = root_;
    for (const Index source : schema.sources(j)) branch = after_split(branch, source);
    of_column_.push_back(std::move(branch));
  }
}

bool Interactions::allows(const Branch& branch, Index column) const {
  return !constrains() || std::ranges::any_of(branch, [&](std::int32_t set) {
    return std::ranges::binary_search(of_column_[column], set);
  });
}

Interactions::Branch Interactions::after_split(const Branch& branch, Index column) const {
  Branch rest;
  if (constrains()) {
    std::ranges::set_intersection(branch, of_column_[column], std::back_inserter(rest));
  }
  return rest;
}

}  // namespace condex::tree
