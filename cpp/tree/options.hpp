// The settings of one run of boosting. The caller has chosen them and checked their ranges.
#pragma once

#include <cstdint>
#include <vector>

#include "base/index.hpp"

namespace condex::tree {

struct Options {
  // For each output.
  std::vector<Index> rounds;
  double learning_rate;
  Index max_leaves;
  Index max_depth;
  Index min_samples_leaf;
  Index max_bins;
  double l2;
  // The share of the rows that a round sees, and of the features that a leaf may be split on.
  double subsample;
  double max_features;
  // How far a threshold may stray from the best one; at zero it does not. See SplitSearch.
  double temperature;
  // Whether a round grows one tree for all the classes of a softmax, rather than one for each.
  bool shares_trees;
  bool records_loss;
  // For each column -1, 0 or 1, or empty for no constraints.
  std::vector<int> monotone;
  // Sets of input columns, of which each branch keeps to one; or empty for no constraints.
  std::vector<std::vector<Index>> interactions;
  std::uint64_t seed;
};

}  // namespace condex::tree
