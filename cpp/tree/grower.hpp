// Grows one tree, always splitting the leaf that gains most.
//
// A team pays for each exchange, so with the children of that leaf it also fills those of the
// leaves that are likely to come next. That changes when histograms are made, and nothing about the
// tree.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tree/interactions.hpp"
#include "tree/shard.hpp"
#include "tree/split_search.hpp"

namespace condex::tree {

struct GrownTree {
  // Its leaves have no values yet.
  Tree tree;
  std::vector<Division> divisions;
  // For each division, in the units of the integer sums.
  std::vector<double> gains;
  // For each leaf by its number: its node, its part, and its Newton step in the units of the
  // integer sums.
  std::vector<Index> leaf_nodes;
  std::vector<Index> leaf_parts;
  std::vector<double> steps;
};

class Grower {
 public:
  // All but the schema and the executor must outlive it.
  Grower(const Schema& schema, const Features& features, const Options& options, Shard& shard,
         const Executor& executor);

  // From the rows that the shard has in part 0.
  GrownTree grow(const SplitRules& rules, std::uint64_t seed);

 private:
  struct Leaf {
    Index node = 0;
    Index part = 0;
    Index depth = 0;
    Sums sums{};
    Bounds bounds{};
    Interactions::Branch branch{};
    Candidate best{};
    // The features on which it might be split, and the only ones that its histogram holds.
    FeatureList open{};
    // Empty if the leaf will not be split, or if the histograms take too much memory.
    Histogram histogram{};
    // Once its rows are divided: how, and the left and right child's histograms where they are
    // needed.
    bool divided = false;
    Division division{};
    std::array<Histogram, 2> children{};
  };

  bool may_split(const Leaf& leaf) const;
  bool may_split(Sums sums, Index depth, Index leaves) const;
  Histogram* acquire(Histogram& histogram);
  void release(Histogram& histogram);
  void divide(Index leaf);
  void divide_with_runners_up(Index leaf);
  void record_split(Index leaf);
  void split(Index leaf);
  void search(std::span<const Index> leaves, const FeatureList& listed, bool subtract);
  FeatureList allowed(FeatureList listed, const Interactions::Branch& branch) const;
  bool is_drawn(const Leaf& leaf, Index feature) const;

  const Features& features_;
  const Options& options_;
  Shard& shard_;
  Executor executor_;
  Interactions interactions_;
  FeatureList all_features_;
  FeatureList root_features_;
  std::vector<Histogram> unused_;
  Index histograms_in_use_ = 0;

  SplitRules rules_{};
  std::uint64_t seed_ = 0;
  std::vector<Leaf> leaves_;
  // A heap of the gain and the negated number of each leaf that has a split.
  std::vector<std::pair<double, Index>> waiting_;
  Index parts_ = 0;
  std::vector<HistogramOrder> orders_;
  GrownTree grown_;
};

}  // namespace condex::tree
