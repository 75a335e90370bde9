// How the kernel learner sees a table.
//
// A missing number becomes the mean plus an indicator. A category with few levels becomes one-hot,
// and one with many becomes target statistics, which training rows see out of fold. A calendar
// part lies on a circle, so that midnight is as near to 23:00 as to 01:00.
#pragma once

#include <utility>
#include <vector>

#include "data/dataset.hpp"
#include "data/encoder.hpp"
#include "data/target_statistics.hpp"
#include "linalg/matrix.hpp"
#include "model/mahalanobis.hpp"

namespace condex {

// Rows with no targets, as a dataset whose loss is the squared error of `outputs` outputs.
Dataset unlabelled(const Rows& rows, Index outputs = 1);

// 3 × columns: the lowest and highest value that is present, and 1 if any is missing.
// Throws InputError if a column holds infinity.
Matrix column_ranges(const Dataset& data, const Executor& executor);

class FeatureSpace {
 public:
  // What becomes of the ends of each column of numbers.
  struct Tails {
    // Heavy tails are compressed, and a far code for missing counts as missing.
    bool compressed;
    // Each number is bounded just beyond its finite range in training.
    bool clamped;
  };

  // Throws InputError if a column holds infinity that is not clamped.
  FeatureSpace(const Dataset& data, const WorkingResponse& response, Tails tails,
               const Executor& executor);
  // With no targets to take statistics of, every category becomes one-hot.
  FeatureSpace(const Rows& rows, const Executor& executor);
  // A fitted model's encoding, for `embed` and `points` alone.
  FeatureSpace(Rows rows, Encoder encoder)
      : training_(std::move(rows)), encoder_(std::move(encoder)) {}

  const Encoder& encoder() const { return encoder_; }
  Index size() const { return encoder_.features(); }

  // Centres the features. If `standardize`, it also gives numbers and target statistics unit
  // variance; indicators stay as they are, so that a rare level is not far from everything.
  // Otherwise all features share the one scale that gives the widest of them unit variance.
  Mahalanobis metric(bool standardize) const;

  // Writes the points of a block of rows, one after another.
  template <class T>
  void embed(const Rows& rows, Range block, const Mahalanobis& metric, T* points) const;
  Matrix points(const Rows& rows, const Mahalanobis& metric, const Executor& executor) const;

 private:
  struct Fitted;
  FeatureSpace(const Rows& rows, Fitted fitted);
  // `response` is null where there are no targets.
  static Fitted fit(const Dataset& data, const WorkingResponse* response, bool clamped,
                    const Executor& executor);
  void compress_heavy_tails(const Rows& sample);
  void clamp_to_range(const Rows& sample);

  Rows training_;
  Encoder encoder_;
  std::vector<std::pair<Index, TargetStatistics>> statistics_;  // With the column of each.
  const StatisticFolds* folds_ = nullptr;
  std::vector<double> centre_;
  std::vector<double> spread_;
  std::vector<Bounds> ranges_;  // Of each column's values.
};

}  // namespace condex
