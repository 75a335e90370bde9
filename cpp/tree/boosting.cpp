#include "tree/boosting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "base/random.hpp"
#include "base/resources.hpp"
#include "data/best_constant.hpp"
#include "tree/grower.hpp"
#include "tree/monotone.hpp"

namespace condex::tree {
namespace {

// For each output, the curvature that counts as one row's in l2 and in the least a leaf may have.
// Under the log link curvature has the units of y, and the fit must not depend on those.
std::vector<double> curvature_units(const Dataset& data, const Executor& executor) {
  const Objective& loss = data.loss;
  std::vector<double> units(loss.outputs(), 1);
  if (loss.link() != Link::log) return units;
  Dataset plain = data;
  plain.offsets = {};
  const std::vector<double> scores = best_constant(plain, executor);
  std::vector<double> means = scores;
  apply_inverse_link(Link::log, means.data(), 1, loss.outputs());
  std::vector<double> gradients(loss.outputs());
  loss.derivatives(means.data(), scores.data(), 1, gradients.data(), units.data());
  return units;
}

void require_room(const Job& job, const Features& features) {
  const auto outputs = static_cast<double>(job.train.loss.outputs());
  const double per_row =
      2 * features.cells_per_row() + 8 * outputs * (1.0 + Shard::words_for(job.train)) + 12;
  require_memory(per_row * static_cast<double>(job.train.size()), "boosting",
                 "use fewer rows, columns or classes");
}

class Booster {
 public:
  Booster(const Job& job, const Options& options, const Features& features,
          std::vector<double> intercept, const Executor& executor);

  Boosted run() &&;

 private:
  // A kept split's column and gain, and the round that made it.
  struct Gain {
    Index round;
    Index column;
    double gain;
  };

  SplitRules rules_for(Index output, const simd::Magnitudes& magnitudes) const;
  std::vector<double> leaf_values(GrownTree& grown, Index output) const;
  void add_round(Index round);
  void record_losses();
  Boosted finish(Index rounds);

  const Job& job_;
  const Options& options_;
  const Features& features_;
  Executor executor_;
  std::vector<double> intercept_;
  // With a fixed width, so that the losses of all rounds compare.
  Objective loss_;
  std::vector<double> curvature_units_;
  Shard training_;
  std::optional<Shard> held_out_;
  double training_weight_;
  double held_out_weight_ = 0;
  Grower grower_;
  std::vector<Scales> scales_;
  Forest forest_;
  std::vector<Gain> gains_;
  Summary summary_;
};

Booster::Booster(const Job& job, const Options& options, const Features& features,
                 std::vector<double> intercept, const Executor& executor)
    : job_(job),
      options_(options),
      features_(features),
      executor_(executor),
      intercept_(std::move(intercept)),
      loss_(objective_at(job.train, intercept_)),
      curvature_units_(curvature_units(job.train, executor)),
      training_(features, job.train, Role::training, executor),
      training_weight_(job.train.total_weight()),
      grower_(features, options, training_, executor),
      scales_(loss_.outputs()),
      forest_{job.train.rows.width(), loss_.outputs(), features.tables(), {}} {
  training_.start(job.train, intercept_, job.earlier);
  if (job.held_out == nullptr) return;
  held_out_.emplace(features, *job.held_out, Role::held_out, executor);
  held_out_->start(*job.held_out, intercept_, job.earlier);
  held_out_weight_ = job.held_out->total_weight();
}

SplitRules Booster::rules_for(Index output, const simd::Magnitudes& magnitudes) const {
  constexpr double kLeastCurvature = 1e-3;
  constexpr double kMostL2 = 1e30;
  const Scales scales = scales_[output];
  const double unit = curvature_units_[output] * scales.curvature;
  const double curvature = training_.words() == 1 ? static_cast<double>(training_.total())
                                                  : magnitudes.curvature * scales.curvature;
  const double squares = magnitudes.squared_gradient * scales.gradient * scales.gradient;
  const auto whole = [](double value) {
    return static_cast<std::int32_t>(std::clamp<double>(std::ceil(value), 1, kMostRows));
  };
  return {.words = training_.words(),
          .least_count = whole(static_cast<double>(options_.min_samples_leaf)),
          .least_curvature = whole(kLeastCurvature * unit),
          .l2 = std::min(options_.l2 * unit, kMostL2),
          .noise = squares / std::max(curvature, 1.0),
          .constrained = !options_.monotone.empty()};
}

// Sets the values in the tree, and returns them by the leaves' numbers.
std::vector<double> Booster::leaf_values(GrownTree& grown, Index output) const {
  // Far from the optimum, a Newton step through an exponential can be wildly too long.
  constexpr double kLongestLinkedStep = 2;
  const Index leaves = std::ssize(grown.leaf_nodes);
  const auto value = [&](Index leaf) -> double& {
    return grown.tree.nodes[grown.leaf_nodes[leaf]].value;
  };
  if (loss_.traits().robust) {
    const std::vector<double> best = training_.line_search(grown.leaf_parts);
    for (Index leaf = 0; leaf < leaves; ++leaf) value(leaf) = options_.learning_rate * best[leaf];
    if (!options_.monotone.empty()) enforce_monotone(options_.monotone, grown.tree);
  } else {
    // The steps of all classes act on the same probabilities, so Friedman shortens each.
    const bool coupled = loss_.traits().couples_outputs;
    const double share = coupled ? 1 - 1 / static_cast<double>(loss_.outputs()) : 1;
    const double factor = share * scales_[output].curvature / scales_[output].gradient;
    const double longest = loss_.link() == Link::identity ? INFINITY : kLongestLinkedStep;
    for (Index leaf = 0; leaf < leaves; ++leaf) {
      value(leaf) =
          std::clamp(options_.learning_rate * grown.steps[leaf] * factor, -longest, longest);
    }
  }
  std::vector<double> values(leaves);
  for (Index leaf = 0; leaf < leaves; ++leaf) {
    values[leaf] = value(leaf);
    if (!(std::abs(values[leaf]) < 1e150)) {
      fail("boosting diverged: a leaf's value overflows; lower learning_rate");
    }
  }
  return values;
}

void Booster::add_round(Index round) {
  const Index outputs = loss_.outputs();
  const Index earlier =
      job_.earlier != nullptr ? std::ssize(job_.earlier->only_term<Forest>().trees) / outputs : 0;
  Random random(random_bits(options_.seed, earlier + round));
  const std::vector<simd::Magnitudes> magnitudes = training_.differentiate(scales_, random.bits());
  const std::uint64_t sample_seed = random.bits();
  for (Index c = 0; c < outputs; ++c) {
    training_.plant(c, options_.subsample, sample_seed);
    GrownTree grown = grower_.grow(rules_for(c, magnitudes[c]), random.bits());
    grown.tree.output = c;
    const std::vector<double> values = leaf_values(grown, c);
    training_.add_tree(grown.divisions, grown.leaf_parts, values);
    if (held_out_) {
      held_out_->plant(c, 0, 0);
      held_out_->add_tree(grown.divisions, grown.leaf_parts, values);
    }
    const Scales scales = scales_[c];
    for (std::size_t i = 0; i < grown.gains.size(); ++i) {
      gains_.push_back({round, features_[grown.divisions[i].feature].column,
                        grown.gains[i] / scales.gradient * scales.curvature / scales.gradient});
    }
    forest_.trees.push_back(std::move(grown.tree));
  }
}

void Booster::record_losses() {
  if (!loss_.traits().has_value) return;
  std::array sums{training_.own_loss(loss_), held_out_ ? held_out_->own_loss(loss_) : 0};
  training_.team().sum(sums);
  summary_.training_loss.push_back(sums[0] / training_weight_);
  if (held_out_) summary_.held_out_loss.push_back(sums[1] / held_out_weight_);
}

Boosted Booster::finish(Index rounds) {
  summary_.rounds = rounds;
  summary_.gains.resize(forest_.width);
  for (const Gain& split : gains_) {
    if (split.round < rounds) summary_.gains[split.column] += split.gain;
  }
  forest_.trees.resize(rounds * forest_.outputs);
  if (job_.earlier != nullptr) {
    const Forest added = std::exchange(forest_, job_.earlier->only_term<Forest>());
    forest_.append(added);
  }
  return {std::move(intercept_), std::move(forest_), std::move(summary_)};
}

Boosted Booster::run() && {
  constexpr double kLeastProgress = 1e-3;
  const std::vector<double>& judged = summary_.held_out_loss;
  record_losses();
  const bool stops = options_.patience > 0 && !judged.empty();
  Index best = 0;
  Index last_progress = 0;
  for (Index done = 1; done <= options_.rounds; ++done) {
    add_round(done - 1);
    record_losses();
    executor_.progress("boosting", done, options_.rounds);
    if (!stops || judged[done] < judged[best]) best = done;
    if (!stops || judged[done] < (1 - kLeastProgress) * judged[last_progress]) last_progress = done;
    if (stops && done - last_progress >= options_.patience) break;
  }
  return finish(best);
}

// Binning would gather all of so few rows anyway, and a tree on them costs less than its exchanges.
bool is_better_gathered(const Job& job) {
  return job.train.team().has_others() && job.train.loss.traits().blockwise &&
         job.train.total() <= kSampleRows &&
         (job.held_out == nullptr || job.held_out->total() <= kSampleRows);
}

Boosted boost_in_place(const Job& job, const Options& options, const Executor& executor) {
  const Dataset& data = job.train;
  if (data.total() == 0 || data.total() > kMostRows) {
    fail("boosting takes from 1 to ", kMostRows, " rows, not ", data.total());
  }
  if (job.held_out != nullptr && job.held_out->total() == 0) fail("no rows are held out");
  if (!options.monotone.empty() && std::ssize(options.monotone) != data.rows.width()) {
    fail("monotonic_cst has ", options.monotone.size(), " signs for ", data.rows.width(),
         " columns");
  }
  // Threads that a small job cannot keep busy would only wait.
  const Executor sized =
      executor.sized_for(static_cast<double>(data.size()) * static_cast<double>(data.rows.width()));
  const Features features(data, options, sized);
  require_room(job, features);
  std::vector<double> intercept;
  if (job.earlier != nullptr) {
    intercept.assign(job.earlier->intercept().begin(), job.earlier->intercept().end());
  } else {
    intercept = best_constant(data, sized);
  }
  return Booster(job, options, features, std::move(intercept), sized).run();
}

}  // namespace

Boosted boost(const Job& job, const Options& options, const Executor& executor) {
  if (!is_better_gathered(job)) return boost_in_place(job, options, executor);
  Job gathered = job;
  gathered.train = job.train.sample(kSampleRows);
  std::optional<Dataset> held_out;
  if (job.held_out != nullptr)
    gathered.held_out = &held_out.emplace(job.held_out->sample(kSampleRows));
  return boost_in_place(gathered, options, executor);
}

}  // namespace condex::tree
