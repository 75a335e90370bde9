// Boosting, and the forests that it gives.

#include <algorithm>

#include "bindings/bindings.hpp"
#include "model/model.hpp"
#include "tree/boosting.hpp"
#include "tree/sums.hpp"

namespace condex::bindings {
namespace {

std::pair<Model, tree::Summary> boost(const Dataset& train, const Dataset* held_out,
                                      const Head& head, const tree::Options& options,
                                      const Model* earlier, int jobs, const py::object& progress) {
  const Schema& schema = train.rows.schema();
  tree::Job job{train, held_out};
  if (held_out != nullptr &&
      (held_out->rows.schema() != schema || held_out->loss.outputs() != train.loss.outputs())) {
    fail("the held-out rows differ from the training rows in their columns or outputs");
  }
  if (earlier != nullptr) {
    const Head& before = earlier->head();
    if (earlier->schema() != schema || earlier->outputs() != train.loss.outputs() ||
        before.link != head.link || before.classes != head.classes ||
        before.needs_offset != head.needs_offset) {
      fail(
          "warm_start needs the columns, classes, outputs, link and use of offset of the last fit");
    }
    job.earlier = earlier;
  }
  return run_native(jobs, progress, [&](const Executor& executor) {
    tree::Boosted boosted = tree::boost(job, options, executor);
    Model model(schema, head, std::move(boosted.intercept), std::move(boosted.forest));
    return std::pair(std::move(model), std::move(boosted.summary));
  });
}

// A model with the trees of some rounds, and with the intercept only if they are the first.
Model forest_rounds(const Model& model, Index begin, Index end) {
  const auto& whole = model.only_term<Forest>();
  if (begin < 0 || begin > end || end > std::ssize(whole.trees) / whole.outputs) {
    fail("the forest does not have those rounds");
  }
  const auto first = whole.trees.begin();
  Forest part{whole.width,
              whole.outputs,
              whole.tables,
              {first + begin * whole.outputs, first + end * whole.outputs}};
  std::vector<double> intercept(whole.outputs);
  if (begin == 0) std::ranges::copy(model.intercept(), intercept.begin());
  return {model.schema(), model.head(), std::move(intercept), std::move(part)};
}

}  // namespace

void bind_tree(py::module_& module) {
  using tree::Options;
  using tree::Summary;
  module.attr("most_boosted_rows") = tree::kMostRows;
  py::class_<Options>(module, "BoostingOptions")
      .def(py::init<Index, Index, double, Index, Index, Index, Index, double, double, double,
                    std::vector<int>, std::uint64_t>(),
           py::kw_only(), "rounds"_a, "patience"_a, "learning_rate"_a, "max_leaves"_a,
           "max_depth"_a, "min_samples_leaf"_a, "max_bins"_a, "l2"_a, "subsample"_a,
           "max_features"_a, "monotone"_a, "seed"_a);

  py::class_<Summary>(module, "BoostingSummary")
      .def_readonly("rounds", &Summary::rounds)
      .def_property_readonly("training_loss",
                             [](const Summary& summary) { return to_array(summary.training_loss); })
      .def_property_readonly("held_out_loss",
                             [](const Summary& summary) { return to_array(summary.held_out_loss); })
      .def_property_readonly("gains",
                             [](const Summary& summary) { return to_array(summary.gains); });

  module.def("boost", boost, "train"_a, "held_out"_a, "head"_a, "options"_a, "earlier"_a, "jobs"_a,
             "progress"_a);
  module.def("forest_rounds", forest_rounds, "model"_a, "begin"_a, "end"_a);
}

}  // namespace condex::bindings
