// Small problems that resemble a patch of the large one.
//
// A random subsample is sparser than the data, so it favours length scales too long for the whole.
// A neighbourhood of a random row, with its proportional share of the landmarks, has the density of
// rows and landmarks that the final model will have (compare Chen, Zheng, Al Kontar and Raskutti,
// 2020, on minibatches of nearest neighbours).
#pragma once

#include <vector>

#include "base/random.hpp"
#include "kernel/evidence.hpp"
#include "kernel/features.hpp"

namespace condex {

class Neighbourhoods {
 public:
  // Points are taken in the space of `metric`. `landmarks` is the final model's count.
  Neighbourhoods(const FeatureSpace& features, const Dataset& data, const WorkingResponse& response,
                 const Metric& metric, Index landmarks, Random& random, const Executor& executor);

  const Matrix& points() const { return pool_.points; }
  Index batch_rows() const { return batch_rows_; }
  // The share of the pool that one batch covers.
  double coverage() const {
    return static_cast<double>(batch_rows_) / static_cast<double>(pool_.points.cols());
  }

  // Batches whose rows are neighbours under the given parameters.
  std::vector<Batch> draw(Index count, const KernelParameters& parameters, Random& random,
                          const Executor& executor) const;

 private:
  Batch pool_;
  Index batch_rows_;
  Index batch_landmarks_;
};

}  // namespace condex
