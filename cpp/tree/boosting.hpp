// Gradient boosting (Friedman, 2001) with Newton steps on histograms.
//
// It starts at the loss's best constant. Each round grows one tree for each output on the loss's
// gradients and curvatures, and adds it times the learning rate.
//
// Classes may share one tree a round instead. They are dealt into two random halves, the tree is
// grown on the difference between the halves' gradients, and each leaf takes a Newton step for
// every class. That is a random projection (Iosipoi and Vakhrushev, 2022) onto one dimension.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "data/splits.hpp"
#include "model/model.hpp"
#include "tree/options.hpp"

namespace condex::tree {

struct Job {
  Head head;
  Options options;
  // A model of one forest to go on from.
  std::optional<Model> earlier;
  // What the monitor is told that the rounds are.
  std::string_view stage;
};

// All the rounds of a run, of which the caller may keep fewer.
struct Boosted {
  struct Gain {
    Index round;
    Index output;
    Index column;
    double gain;
  };

  // The earlier model, or the best constant with an empty forest.
  Model start;
  Forest forest;
  // For each output.
  std::vector<Index> rounds;
  // The weighted mean loss before the first round and after each, if the objective has a value.
  std::vector<double> training_loss{};
  std::vector<Gain> splits{};

  // The start and each output's first rounds; and for each coded column, their gains.
  Model model(std::span<const Index> kept) const;
  std::vector<double> gains(std::span<const Index> kept) const;
};

// The trees of each output from its `begin`th up to its `ends[output]`th.
Forest forest_rounds(const Forest& forest, Index begin, std::span<const Index> ends);

Boosted boost(const Dataset& data, const Job& job, const Executor& executor);

struct BoostedFolds {
  std::vector<Boosted> runs;
  // Before the first round and after each: the metric's columns, summed over each split's blocks.
  std::vector<Eigen::ArrayXXd> losses;
};

// Boosts on all the splits in step, until their held-out rows together stop each output.
BoostedFolds boost_folds(std::vector<Split> splits, const Job& job, Index patience,
                         const Metric::Scorer& scorer, const Executor& executor);

}  // namespace condex::tree
