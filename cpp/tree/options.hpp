// The settings of one run of boosting. The caller has checked their ranges.
#pragma once

#include <cstdint>
#include <vector>

#include "base/index.hpp"

namespace condex::tree {

struct Options {
  Index rounds = 100;
  // Stops when the held-out loss has not fallen by 0.1% in this many rounds, and keeps the best
  // round. 0 never stops.
  Index patience = 0;
  double learning_rate = 0.1;
  Index max_leaves = 31;
  Index max_depth = 64;
  Index min_samples_leaf = 20;
  Index max_bins = 255;
  double l2 = 0;
  // The share of the rows that a round sees, and of the features that a leaf may be split on.
  double subsample = 1;
  double max_features = 1;
  // For each column -1, 0 or 1, or empty for no constraints.
  std::vector<int> monotone;
  std::uint64_t seed = 0;
};

}  // namespace condex::tree
