// Small problems that resemble a patch of the large one.
//
// A random subsample is sparser than the data, so it favours length scales too long for the whole.
// A neighbourhood of a random row, with its proportional share of the landmarks, has the density of
// rows and landmarks that the final model will have.
#pragma once

#include <vector>

#include "base/random.hpp"
#include "kernel/basis/features.hpp"
#include "kernel/tuning/evidence.hpp"

namespace condex {

// Reads rows as the points and responses that tuning works on.
class Observer {
 public:
  Observer(const FeatureSpace& features, const Dataset& data, const WorkingResponse& response,
           const Mahalanobis& metric);

  // At most `count` rows, drawn at random.
  Observations sample(const Dataset& data, Index count, Random& random,
                      const Executor& executor) const;

 private:
  std::vector<double> responses(const Objective& loss, const Outcomes& outcomes) const;

  const FeatureSpace& features_;
  const WorkingResponse& response_;
  const Mahalanobis& metric_;
  double log_shift_ = 1;  // Added to targets before their logarithm, for the sake of zeros.
};

class Neighbourhoods {
 public:
  // `landmarks` is the final model's count. If `held_out` is not null, each batch is centred on one
  // of its rows and includes those nearby. Responses are standardized.
  Neighbourhoods(const Observer& observer, const Dataset& fitted, const Dataset* held_out,
                 Index landmarks, Random& random, const Executor& executor);

  const Observations& observations() const { return fitted_; }
  // The share of the data that one batch covers.
  double coverage() const {
    return static_cast<double>(batch_rows_) / static_cast<double>(fitted_.points.cols());
  }

  // Batches whose rows are neighbours under the given parameters.
  std::vector<Batch> draw(Index count, const KernelParameters& parameters, Random& random,
                          const Executor& executor) const;

 private:
  Observations fitted_;
  Observations held_out_;
  Index batch_rows_;
  Index batch_landmarks_;
  double min_error_;
};

}  // namespace condex
