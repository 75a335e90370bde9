// What Python needs to arrange whole fits.

#include "bindings/bindings.hpp"
#include "data/splits.hpp"
#include "model/model.hpp"

namespace condex::bindings {
namespace {

// Pairs of positions in the table: those to train on, and those held out.
py::list random_folds(const Dataset& data, Index folds, Index count, std::uint64_t seed) {
  py::list pairs;
  for (const Split& split : random_splits(data, folds, count, seed)) {
    const auto positions = [](const Dataset& side) { return py::cast(side).attr("positions")(); };
    pairs.append(py::make_tuple(positions(split.train), positions(split.held_out)));
  }
  return pairs;
}

// Raw scores on a dataset's rows, its offsets included.
Array<double> scores_on(const Model& model, const Dataset& data, int jobs) {
  if (model.schema() != data.rows.schema() || model.outputs() != data.loss.outputs()) {
    fail("the model was not fitted on data like this");
  }
  Array<double> scores({data.size(), model.outputs()});
  double* out = scores.mutable_data();
  run_native(jobs, py::none(), [&](const Executor& executor) {
    Outcomes outcomes;
    data.read(data.rows.all(), outcomes);
    model.predict(data.rows, outcomes.offsets.data(), Output::scores, out, executor);
  });
  return scores;
}

}  // namespace

void bind_blend(py::module_& module) {
  module.def("random_folds", random_folds, "data"_a, "folds"_a, "count"_a, "seed"_a);
  module.def("scores_on", scores_on, "model"_a, "data"_a, "jobs"_a);
}

}  // namespace condex::bindings
