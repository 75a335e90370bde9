// Boosting, and the forests that it gives.

#include <algorithm>

#include "bindings/bindings.hpp"
#include "tree/boosting.hpp"
#include "tree/sums.hpp"

namespace condex::bindings {
namespace {

// `trees` is a condex._fit.trees.Trees, which declares the options and their defaults.
tree::Job job_of(const Head& head, py::handle trees, std::uint64_t seed, std::string_view stage) {
  const auto option = [&]<class T>(const char* name, T& field) {
    field = trees.attr(name).cast<T>();
  };
  tree::Job job{head, {}, {}, stage};
  option("rounds", job.options.rounds);
  option("learning_rate", job.options.learning_rate);
  option("max_leaves", job.options.max_leaves);
  option("max_depth", job.options.max_depth);
  option("min_samples_leaf", job.options.min_samples_leaf);
  option("max_bins", job.options.max_bins);
  option("l2", job.options.l2);
  option("subsample", job.options.subsample);
  option("max_features", job.options.max_features);
  option("temperature", job.options.temperature);
  option("shares_trees", job.options.shares_trees);
  option("records_loss", job.options.records_loss);
  option("monotone", job.options.monotone);
  option("interactions", job.options.interactions);
  option("earlier", job.earlier);
  job.options.seed = seed;
  return job;
}

tree::Boosted boost(const Dataset& data, const Head& head, py::handle trees, std::uint64_t seed,
                    std::string_view stage, int jobs, py::handle callback) {
  const tree::Job job = job_of(head, trees, seed, stage);
  return run_native(jobs, callback,
                    [&](const Executor& executor) { return tree::boost(data, job, executor); });
}

std::pair<std::vector<tree::Boosted>, Array<double>> boost_folds(const std::vector<Split>& splits,
                                                                 const Head& head, py::handle trees,
                                                                 std::uint64_t seed, Index patience,
                                                                 py::handle scorer, int jobs,
                                                                 py::handle callback) {
  const tree::Job job = job_of(head, trees, seed, "boosting");
  auto [runs, losses] =
      run_native(jobs, callback, [&, score = scorer_of(scorer)](const Executor& executor) {
        return tree::boost_folds(splits, job, patience, score, executor);
      });
  Array<double> all({std::ssize(losses), losses[0].rows(), losses[0].cols()});
  double* out = all.mutable_data();
  for (const Eigen::ArrayXXd& round : losses) {
    for (const double loss : round.reshaped<Eigen::RowMajor>()) *out++ = loss;
  }
  return {std::move(runs), all};
}

// For each input column, or with `derived` for each column of the coded row.
Array<double> gains_of(const tree::Boosted& run, const Array<Index>& kept, bool derived) {
  std::vector<double> gains = run.gains(view(kept));
  if (!derived) {
    run.start.schema().credit_inputs(gains.data(), 1);
    gains.resize(run.start.schema().width());
  }
  return to_array(gains);
}

// A model with the trees of some rounds, and with the intercept only if they are the first.
Model forest_rounds(const Model& model, Index begin, Index end) {
  std::vector<double> intercept(model.outputs());
  if (begin == 0) std::ranges::copy(model.intercept(), intercept.begin());
  const std::vector<Index> ends(model.outputs(), end);
  return {model.schema(), model.head(), std::move(intercept),
          tree::forest_rounds(model.only_term<Forest>(), begin, ends)};
}

}  // namespace

void bind_tree(py::module_& module) {
  using tree::Boosted;
  module.attr("max_boosted_rows") = tree::kMaxRows;
  py::class_<Boosted>(module, "Boosted")
      .def_property_readonly("rounds", [](const Boosted& run) { return to_array(run.rounds); })
      .def_property_readonly("training_loss",
                             [](const Boosted& run) { return to_array(run.training_loss); })
      .def("model",
           [](const Boosted& run, const Array<Index>& kept) { return run.model(view(kept)); })
      .def("gains", gains_of, "rounds"_a, "derived"_a = false);

  module.def("boost", boost, "data"_a, "head"_a, "trees"_a, "seed"_a, "stage"_a, "jobs"_a,
             "callback"_a);
  module.def("boost_folds", boost_folds, "splits"_a, "head"_a, "trees"_a, "seed"_a, "patience"_a,
             "scorer"_a, "jobs"_a, "callback"_a);
  module.def("forest_rounds", forest_rounds, "model"_a, "begin"_a, "end"_a);
}

}  // namespace condex::bindings
