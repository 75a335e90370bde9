// Gradient boosting (Friedman, 2001) with Newton steps on histograms.
//
// It starts at the loss's best constant. Each round grows one tree for each output on the loss's
// gradients and curvatures, and adds it times the learning rate.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/dataset.hpp"
#include "model/forest.hpp"
#include "tree/options.hpp"

namespace condex::tree {

// From all the training rows' scores to their derivatives, which have the same shape.
using CustomLoss = std::function<void(std::span<const double> scores, std::span<double> gradients,
                                      std::span<double> curvatures)>;

struct Job {
  Dataset train;
  // Rows whose loss is tracked, or null.
  const Dataset* held_out = nullptr;
  // If set, it stands in for the dataset's loss. Boosting then starts at zero, and tracks no loss.
  CustomLoss custom_loss{};
  // A forest to go on from, with its intercept; or null.
  const Forest* earlier = nullptr;
  std::span<const double> earlier_intercept{};
};

struct Summary {
  // Those kept, not counting an earlier forest's.
  Index rounds = 0;
  // The weighted mean loss before the first round and after each one that was run.
  std::vector<double> training_loss;
  std::vector<double> held_out_loss;
  // For each column, the gains of the kept splits on it.
  std::vector<double> gains;
};

struct Boosted {
  std::vector<double> intercept;
  // One tree for each output, round after round, an earlier forest's included.
  ForestDescription forest;
  Summary summary;
};

Boosted boost(const Job& job, const Options& options, const Executor& executor);

}  // namespace condex::tree
