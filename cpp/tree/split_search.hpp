// Finds a leaf's best split from its histogram. Everything here is in the units of the integer
// sums.
#pragma once

#include <cstdint>

#include "base/random.hpp"
#include "tree/features.hpp"
#include "tree/sums.hpp"

namespace condex::tree {

// The values that monotone constraints allow a leaf.
struct Bounds {
  double low = -kInfinity;
  double high = kInfinity;
};

// What holds for all the leaves of one tree.
struct SplitRules {
  Index words;
  std::int32_t min_count;
  std::int32_t min_curvature;
  double l2;
  // The gain that chance alone gives a split, on average.
  double noise;
  bool constrained;

  // The Newton step: the v within the bounds that minimizes G·v + (H + l2)·v² / 2.
  double step(Sums sums, Bounds bounds) const;
  // Twice the loss that this step saves.
  double saving(Sums sums, Bounds bounds) const;
};

struct Candidate {
  // The children's savings less the parent's.
  double gain = 0;
  Index feature = -1;
  // The last bin on the left, or for a category the levels on the left.
  Index bin = 0;
  LevelSet levels{};
  bool missing_left = false;
  Sums left{};

  bool found() const { return feature >= 0; }
};

class SplitSearch {
 public:
  SplitSearch(const Features& features, const SplitRules& rules, const Histogram& histogram,
              Sums total, Bounds bounds);

  // False only if neither this leaf nor any part of it can be split on the feature.
  bool is_open(Index feature) const {
    const Feature& tested = (*features_)[feature];
    return total_.count - in_bin(tested, tested.zero_bin).count >= rules_->min_count;
  }
  // Among equal gains, the feature tried first wins.
  void try_feature(Index feature);
  // Takes the best of a search of later features into account.
  void merge(const SplitSearch& later);

  // The best split, with what the leaf's rows leave undecided settled: a threshold lies in the
  // middle of a run of empty bins, and missing values and levels that the leaf lacks follow most of
  // its rows. At a positive temperature, a number's threshold is drawn at random.
  Candidate result(double temperature, Random random) const;

 private:
  Sums through(const Feature& feature, Index bin) const {
    if (bin < 0) return {};
    return Sums::of_cell(cells_ + (feature.first_cell + bin) * rules_->words, rules_->words);
  }
  Sums in_bin(const Feature& feature, Index bin) const {
    return through(feature, bin) - through(feature, bin - 1);
  }
  double gain(Sums left, int monotone) const;
  void scan_fast(Index feature, bool missing_left);
  void scan_constrained(Index feature, bool missing_left);
  void scan_levels(Index feature);
  Candidate draw_threshold(double min_gain, Random random) const;

  const Features* features_;
  const SplitRules* rules_;
  const CellWord* cells_;
  Sums total_;
  Bounds bounds_;
  double own_saving_;
  Candidate best_;
  float best_score_ = 0;
};

}  // namespace condex::tree
