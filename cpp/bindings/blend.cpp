// What Python needs to arrange whole fits.

#include "bindings/bindings.hpp"
#include "data/dataset.hpp"
#include "serving/predict.hpp"

namespace condex::bindings {
namespace {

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
    predict(model, data.rows, outcomes.offsets.data(), Output::scores, out, executor);
  });
  return scores;
}

}  // namespace

void bind_blend(py::module_& module) {
  module.def("scores_on", scores_on, "model"_a, "data"_a, "jobs"_a);
}

}  // namespace condex::bindings
