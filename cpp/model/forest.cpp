#include "model/forest.hpp"

#include <algorithm>
#include <utility>

namespace condex {

LevelWords words_of(const LevelSet& set) {
  constexpr std::size_t kWordBits = 64;
  const LevelSet low_word(~std::uint64_t{0});
  LevelWords words;
  for (std::size_t i = 0; i < words.size(); ++i) {
    words[i] = ((set >> (i * kWordBits)) & low_word).to_ullong();
  }
  return words;
}

void Forest::append(Forest other) {
  std::vector<std::int32_t> features;
  for (const LevelTable& table : other.tables) {
    const Index place = std::ranges::find(tables, table) - tables.begin();
    if (place == std::ssize(tables)) tables.push_back(table);
    features.push_back(static_cast<std::int32_t>(width + place));
  }
  for (Tree& tree : other.trees) {
    for (TreeNode& node : trees.emplace_back(std::move(tree)).nodes) {
      if (node.feature >= width) node.feature = features[node.feature - width];
    }
  }
}

}  // namespace condex
