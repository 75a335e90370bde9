#include "tree/boosting.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "base/random.hpp"
#include "base/resources.hpp"
#include "data/best_constant.hpp"
#include "tree/grower.hpp"
#include "tree/monotone.hpp"

namespace condex::tree {
namespace {

std::vector<double> best_without_offsets(Dataset data, const Executor& executor) {
  data.offsets = {};
  return best_constant(data, executor);
}

// For each output, the curvature that counts as one row's in l2 and in the least a leaf may have.
// Under the log link curvature has the units of y, and the fit must not depend on those.
std::vector<double> curvature_units(const Dataset& data, const Executor& executor) {
  const Objective& loss = data.loss;
  std::vector<double> units(loss.outputs(), 1);
  if (loss.link() != Link::log) return units;
  const std::vector<double> scores = best_without_offsets(data, executor);
  std::vector<double> means = scores;
  apply_inverse_link(Link::log, means.data(), 1, loss.outputs());
  std::vector<double> gradients(loss.outputs());
  loss.derivatives(means.data(), scores.data(), 1, gradients.data(), units.data());
  return units;
}

// The sum of a softmax's curvatures at its best constant.
double constant_curvature(const Dataset& data, const Executor& executor) {
  std::vector<double> shares = best_without_offsets(data, executor);
  apply_inverse_link(Link::softmax, shares.data(), 1, std::ssize(shares));
  double sum = 0;
  for (const double share : shares) sum += share * (1 - share);
  return sum;
}

// Throws InputError unless the job can be run on these rows.
void check(const Dataset& data, const Job& job) {
  if (data.total() == 0 || data.total() > kMaxRows) {
    fail("boosting takes from 1 to ", kMaxRows, " rows, not ", data.total());
  }
  const std::vector<int>& monotone = job.options.monotone;
  const Index inputs = data.rows.schema().width();
  if (!monotone.empty() && std::ssize(monotone) != inputs) {
    fail("monotonic_cst has ", monotone.size(), " signs for ", inputs, " columns");
  }
  const Head& before = job.earlier ? job.earlier->head() : job.head;
  if ((job.earlier && (job.earlier->schema() != data.rows.schema() ||
                       job.earlier->outputs() != data.loss.outputs())) ||
      before.link != job.head.link || before.classes != job.head.classes ||
      before.needs_offset != job.head.needs_offset) {
    fail("warm_start needs the columns, classes, outputs, link and use of offset of the last fit");
  }
  if (std::ssize(job.options.rounds) != data.loss.outputs()) fail("each output needs its rounds");
  if (job.options.shares_trees && !data.loss.traits().couples_outputs) {
    fail("only three or more classes under the log loss can share their trees");
  }
}

Features checked_features(const Dataset& data, const Job& job, const Executor& executor) {
  check(data, job);
  Features features(data, job.options, executor);
  const auto outputs = static_cast<double>(data.loss.outputs());
  const double bins = std::max<double>(features.first_sparse(), features.cells_per_row());
  const double per_row = 2 * bins + 8 * outputs * (1.0 + Shard::words_for(data)) + 12;
  require_memory(per_row * static_cast<double>(data.size()), "boosting",
                 "use fewer rows, columns or classes");
  return features;
}

Model start_of(const Dataset& data, const Job& job, const Executor& executor) {
  if (job.earlier) return *job.earlier;
  return {data.rows.schema(), job.head, best_constant(data, executor),
          Forest{data.rows.width(), data.loss.outputs(), {}, {}}};
}

Index mean_rounds(const Forest& forest) {
  Index total = 0;
  for (const Tree& tree : forest.trees) total += tree.outputs;
  return total / forest.outputs;
}

class Booster {
 public:
  // It follows the scores of the `held_out` rows, unless that is null.
  Booster(const Dataset& data, const Dataset* held_out, const Job& job, const Executor& executor);

  // Grows a tree for each output that has had fewer rounds than this.
  void add_round(std::span<const Index> limits);

  const Objective& loss() const { return loss_; }
  void copy_held_out_scores(std::vector<double>& out) const {
    if (held_out_) held_out_->copy_scores(out);
  }
  Boosted& result() { return result_; }

 private:
  SplitRules rules_for(Index output, const simd::Magnitudes& magnitudes) const;
  double shrunk(double step) const;
  void set_class_steps(GrownTree& grown);
  void set_values(GrownTree& grown);
  void record_loss();

  const Options& options_;
  Executor executor_;
  Features features_;
  Boosted result_;
  // With a fixed width, so that the losses of all rounds compare.
  Objective loss_;
  std::vector<double> curvature_units_;
  double constant_curvature_;
  // One for each tree of a round.
  std::vector<Scales> scales_;
  Shard training_;
  std::optional<Shard> held_out_;
  double training_weight_;
  Grower grower_;
  // It counts an earlier forest's rounds too, and keys what is random.
  Index round_;
};

Booster::Booster(const Dataset& data, const Dataset* held_out, const Job& job,
                 const Executor& executor)
    : options_(job.options),
      // Threads that a small job cannot keep busy would only wait.
      executor_(executor.sized_for(static_cast<double>(data.size() * data.rows.width()))),
      features_(checked_features(data, job, executor_)),
      result_{start_of(data, job, executor_),
              {data.rows.width(), data.loss.outputs(), features_.tables(), {}},
              std::vector<Index>(data.loss.outputs())},
      loss_(objective_at(data, result_.start.intercept())),
      curvature_units_(curvature_units(data, executor_)),
      constant_curvature_(options_.shares_trees ? constant_curvature(data, executor_) : 1),
      scales_(options_.shares_trees ? 1 : loss_.outputs()),
      training_(features_, data, Role::training, std::ssize(scales_), executor_),
      training_weight_(data.total_weight()),
      grower_(data.rows.schema(), features_, options_, training_, executor_),
      round_(mean_rounds(result_.start.only_term<Forest>())) {
  const Model* earlier = job.earlier ? &*job.earlier : nullptr;
  training_.start(data, result_.start.intercept(), earlier);
  record_loss();
  if (held_out == nullptr) return;
  held_out_.emplace(features_, *held_out, Role::held_out, std::ssize(scales_), executor_);
  held_out_->start(*held_out, result_.start.intercept(), earlier);
}

SplitRules Booster::rules_for(Index output, const simd::Magnitudes& magnitudes) const {
  constexpr double kMinCurvature = 1e-3;
  constexpr double kMaxL2 = 1e30;
  const Scales scales = scales_[output];
  const double unit = curvature_units_[output] * scales.curvature;
  const double curvature = training_.words() == 1 ? static_cast<double>(training_.total())
                                                  : magnitudes.curvature * scales.curvature;
  const double squares = magnitudes.squared_gradient * scales.gradient * scales.gradient;
  const auto whole = [](double value) {
    return static_cast<std::int32_t>(std::clamp<double>(std::ceil(value), 1, kMaxRows));
  };
  return {.words = training_.words(),
          .min_count = whole(static_cast<double>(options_.min_samples_leaf)),
          .min_curvature = whole(kMinCurvature * unit),
          .l2 = std::min(options_.l2 * unit, kMaxL2),
          .noise = squares / std::max(curvature, 1.0),
          .constrained = !options_.monotone.empty()};
}

// A Newton step times the learning rate.
double Booster::shrunk(double step) const {
  // Far from the optimum, a Newton step through an exponential can be wildly too long.
  constexpr double kLongestLinkedStep = 2;
  // The steps of all classes act on the same probabilities, so Friedman shortens each.
  const bool coupled = loss_.traits().couples_outputs;
  const double share = coupled ? 1 - 1 / static_cast<double>(loss_.outputs()) : 1;
  const double longest = loss_.link() == Link::identity ? INFINITY : kLongestLinkedStep;
  return std::clamp(options_.learning_rate * share * step, -longest, longest);
}

// As classes separate their curvature vanishes, and a fixed penalty would bring the steps to a
// halt. So it keeps the proportion to the curvature that it has at the best constant.
void Booster::set_class_steps(GrownTree& grown) {
  const Index classes = loss_.outputs();
  const std::vector<double> sums = training_.class_sums(grown.leaf_parts, training_weight_);
  const Eigen::Map<const Eigen::ArrayXXd> by_leaf(sums.data(), 2 * classes, grown.tree.leaves());
  const double l2 = options_.l2 * by_leaf.bottomRows(classes).sum() /
                    (options_.subsample * training_weight_ * constant_curvature_);
  for (Index leaf = 0; leaf < by_leaf.cols(); ++leaf) {
    for (Index c = 0; c < classes; ++c) {
      const double curvature = by_leaf(classes + c, leaf) + l2;
      grown.tree.values[leaf * classes + c] =
          curvature > 0 ? shrunk(-by_leaf(c, leaf) / curvature) : 0;
    }
  }
}

void Booster::set_values(GrownTree& grown) {
  Tree& tree = grown.tree;
  for (const Index node : grown.leaf_nodes) tree.add_value(tree.nodes[node]);
  if (training_.shares_trees()) {
    set_class_steps(grown);
  } else if (loss_.traits().robust) {
    tree.values = training_.line_search(grown.leaf_parts);
    for (double& value : tree.values) value *= options_.learning_rate;
    if (!options_.monotone.empty()) enforce_monotone(options_.monotone, tree);
  } else {
    const double unit = scales_[tree.output].curvature / scales_[tree.output].gradient;
    std::ranges::transform(grown.steps, tree.values.begin(),
                           [&](double step) { return shrunk(step * unit); });
  }
  if (!std::ranges::all_of(tree.values, [](double value) { return std::abs(value) < 1e150; })) {
    fail("boosting diverged: a leaf's value overflows; lower learning_rate");
  }
}

void Booster::add_round(std::span<const Index> limits) {
  Random random(random_bits(options_.seed, round_++));
  const std::vector<simd::Magnitudes> magnitudes = training_.differentiate(scales_, random.bits());
  const std::uint64_t sample_seed = random.bits();
  for (Index c = 0; c < std::ssize(scales_); ++c) {
    const std::uint64_t tree_seed = random.bits();
    if (result_.rounds[c] >= limits[c]) continue;
    training_.plant(c, options_.subsample, sample_seed);
    GrownTree grown = grower_.grow(rules_for(c, magnitudes[c]), tree_seed);
    grown.tree.output = c;
    grown.tree.outputs = loss_.outputs() / std::ssize(scales_);
    set_values(grown);
    training_.add_tree(grown.divisions, grown.leaf_parts, grown.tree.values);
    if (held_out_) {
      held_out_->plant(c, 0, 0);
      held_out_->add_tree(grown.divisions, grown.leaf_parts, grown.tree.values);
    }
    const Scales scales = scales_[c];
    for (std::size_t i = 0; i < grown.gains.size(); ++i) {
      result_.splits.push_back(
          {result_.rounds[c], c, features_[grown.divisions[i].feature].column,
           grown.gains[i] / scales.gradient * scales.curvature / scales.gradient});
    }
    for (Index k = 0; k < grown.tree.outputs; ++k) ++result_.rounds[c + k];
    result_.forest.trees.push_back(std::move(grown.tree));
  }
  record_loss();
}

void Booster::record_loss() {
  if (!options_.records_loss || !loss_.traits().has_value) return;
  const double sum = training_.team().total(training_.own_loss(loss_));
  result_.training_loss.push_back(sum / training_weight_);
}

// Calls `add_round` until each output has had its limit of rounds, which that call may lower, or
// until the monitor has seen enough of `shown`.
void run_rounds(const std::vector<Index>& limits, FunctionRef<void()> add_round,
                const Boosted& shown, std::string_view stage, const Executor& executor) {
  const Snapshot snapshot = [&] { return shown.model(shown.rounds); };
  const Index total = std::ranges::max(limits);
  Index done = 0;
  for (; done < std::ranges::max(limits) && !executor.progress(stage, done, total, snapshot);
       ++done) {
    add_round();
  }
  executor.progress(stage, done, done, snapshot);
}

// Binning would gather all of so few rows anyway, and a tree on them costs less than its exchanges.
bool is_better_gathered(const Dataset& data) {
  return data.team().has_others() && data.loss.traits().blockwise && data.total() <= kSampleRows;
}

// Threads gain little within so small a tree, so they take a fold each. A team's exchanges and a
// user's own loss need the calling thread.
bool is_better_on_one_thread(const Dataset& data) {
  constexpr Index kMaxValues = 500'000;
  return !data.team().has_others() && data.loss.traits().blockwise &&
         data.size() * data.rows.width() <= kMaxValues;
}

}  // namespace

Forest forest_rounds(const Forest& forest, Index begin, std::span<const Index> ends) {
  if (std::ssize(ends) != forest.outputs) fail("each output needs its rounds");
  Forest part{forest.width, forest.outputs, forest.tables, {}};
  std::vector<Index> rounds(forest.outputs);
  for (const Tree& tree : forest.trees) {
    const Index round = rounds[tree.output];
    std::fill_n(&rounds[tree.output], tree.outputs, round + 1);
    if (round >= begin && round < ends[tree.output]) part.trees.push_back(tree);
  }
  return part;
}

Model Boosted::model(std::span<const Index> kept) const {
  Forest whole = start.only_term<Forest>();
  whole.append(forest_rounds(forest, 0, kept));
  return {start.schema(),
          start.head(),
          {start.intercept().begin(), start.intercept().end()},
          std::move(whole)};
}

std::vector<double> Boosted::gains(std::span<const Index> kept) const {
  if (std::ssize(kept) != forest.outputs) fail("each output needs its rounds");
  std::vector<double> sums(forest.width);
  for (const Gain& split : splits) {
    if (split.round < kept[split.output]) sums[split.column] += split.gain;
  }
  return sums;
}

Boosted boost(const Dataset& data, const Job& job, const Executor& executor) {
  Booster booster(is_better_gathered(data) ? data.sample(kSampleRows) : data, nullptr, job,
                  executor);
  const std::vector<Index>& limits = job.options.rounds;
  run_rounds(limits, [&] { booster.add_round(limits); }, booster.result(), job.stage, executor);
  return std::move(booster.result());
}

BoostedFolds boost_folds(std::vector<Split> splits, const Job& job, Index patience,
                         const Metric::Scorer& scorer, const Executor& executor) {
  if (splits.empty()) fail("no rows are held out");
  // A scorer expects the rows where they are.
  const bool gathers = !scorer && std::ranges::all_of(splits, [](const Split& split) {
    return is_better_gathered(split.train) && is_better_gathered(split.held_out);
  });
  for (auto& [train, held_out] : splits) {
    if (gathers) train = train.sample(kSampleRows);
    if (gathers) held_out = held_out.sample(kSampleRows);
  }
  const bool side_by_side = splits.size() > 1 && is_better_on_one_thread(splits.back().train);
  const Executor among = side_by_side ? executor : executor.sized_for(0);
  const Executor within = side_by_side ? Executor() : executor;
  std::vector<std::unique_ptr<Booster>> boosters(splits.size());
  among.for_each_pinned(std::ssize(splits), [&](Index s, int) {
    boosters[s] = std::make_unique<Booster>(splits[s].train, &splits[s].held_out, job, within);
  });
  const Metric metric = held_out_metric(splits, boosters.back()->loss(), scorer);
  BoostedFolds result;
  std::vector<double> scores;
  const auto judge = [&] {
    scores.clear();
    for (const auto& booster : boosters) booster->copy_held_out_scores(scores);
    BlockLosses losses = metric(scores, executor);
    const Index folds = std::min(losses.rows(), std::ssize(splits));
    const Eigen::ArrayXXd sums =
        losses.reshaped(losses.rows() / folds, Eigen::AutoSize).colwise().sum();
    result.losses.emplace_back(sums.reshaped(folds, losses.cols()));
    return losses;
  };
  EarlyStopping stopping(patience, judge());
  std::vector<Index> limits = job.options.rounds;
  const auto add_round = [&] {
    among.for_each_pinned(std::ssize(splits),
                          [&](Index s, int) { boosters[s]->add_round(limits); });
    stopping.observe(judge());
    for (Index c = 0; c < std::ssize(limits); ++c) {
      if (stopping.has_stopped(c)) limits[c] = 0;
    }
  };
  run_rounds(limits, add_round, boosters.back()->result(), job.stage, executor);
  for (const auto& booster : boosters) result.runs.push_back(std::move(booster->result()));
  return result;
}

}  // namespace condex::tree
