// Gradient boosting (Friedman, 2001) with Newton steps on histograms.
//
// It starts at the loss's best constant. Each round grows one tree for each output on the loss's
// gradients and curvatures, and adds it times the learning rate.
#pragma once

#include <span>
#include <vector>

#include "data/dataset.hpp"
#include "model/model.hpp"
#include "tree/options.hpp"

namespace condex::tree {

struct Job {
  Dataset train;
  // Rows whose loss is tracked, or null.
  const Dataset* held_out = nullptr;
  // A model of one forest to go on from, or null.
  const Model* earlier = nullptr;
};

struct Summary {
  // Those kept, not counting an earlier forest's.
  Index rounds = 0;
  // The weighted mean loss before the first round and after each one that was run, if the
  // objective has a value.
  std::vector<double> training_loss;
  std::vector<double> held_out_loss;
  // For each column, the gains of the kept splits on it.
  std::vector<double> gains;
};

struct Boosted {
  std::vector<double> intercept;
  // One tree for each output, round after round, an earlier forest's included.
  Forest forest;
  Summary summary;
};

Boosted boost(const Job& job, const Options& options, const Executor& executor);

}  // namespace condex::tree
