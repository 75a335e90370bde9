// Chooses the points at which a numeric feature is cut into bins.
#pragma once

#include <vector>

#include "data/cuts.hpp"

namespace condex::tree {

// A feature's values in a sample of rows. Zeros are only counted, so that a sparse column costs no
// more than its entries.
struct ValueSample {
  std::vector<double> others;
  Index zeros = 0;
  Index missing = 0;

  void add(double value);
};

// At most `max_bins` bins of about equal counts, in which a frequent value stands alone. Each cut
// lies midway between two of the sample's values. Cuts that could not leave `min_side` of the
// sample on both sides are left out.
Cuts choose_cuts(const ValueSample& sample, Index max_bins, Index min_side);

}  // namespace condex::tree
