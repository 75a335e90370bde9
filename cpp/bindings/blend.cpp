// What Python needs to hold rows out and to judge whole fits on them.

#include "bindings/matrices.hpp"
#include "data/best_constant.hpp"
#include "data/splits.hpp"
#include "serving/predict.hpp"

namespace condex::bindings {
namespace {

// Raw scores on a dataset's rows, its offsets included. Those stand for any exposure.
Array<double> scores_on(const Model& model, const Dataset& data, int jobs) {
  if (model.outputs() != data.loss.outputs()) fail("the model was not fitted on data like this");
  const Rows rows = data.rows.under(model.schema());
  Array<double> scores({data.size(), model.outputs()});
  double* out = scores.mutable_data();
  run_native(jobs, py::none(), [&](const Executor& executor) {
    Outcomes outcomes;
    data.read(data.rows.all(), outcomes);
    predict(model, rows, outcomes.offsets.data(), Output::unit_scores, out, executor);
  });
  return scores;
}

py::tuple row_hashes(const Dataset& data, int jobs) {
  Array<std::uint64_t> cells(data.size());
  Array<std::uint64_t> outcomes(data.size());
  run_native(jobs, py::none(),
             [&, first = cells.mutable_data(), second = outcomes.mutable_data()](
                 const Executor& executor) { hash_rows(data, first, second, executor); });
  return py::make_tuple(cells, outcomes);
}

Array<double> constant_of(const Dataset& data, int jobs) {
  return to_array(run_native(
      jobs, py::none(), [&](const Executor& executor) { return best_constant(data, executor); }));
}

// NumPy's blocks × columns, whose rows are a Matrix's columns.
BlockLosses losses_of(const Array<double>& losses) { return to_matrix(losses).transpose(); }

}  // namespace

bool PythonMonitor::progress(std::string_view stage, Index done, Index total,
                             const Snapshot& snapshot) {
  if (callback_.is_none()) return false;
  const AcquireGil gil;
  py::object model = py::none();
  if (snapshot) model = py::cpp_function([&] { return std::any_cast<Model>(snapshot()); });
  return py::bool_(callback_(stage, done, total, model));
}

Metric::Scorer scorer_of(py::handle function) {
  if (function.is_none()) return {};
  return [function](std::span<const double> scores) {
    const AcquireGil gil;
    return function(to_array(scores)).cast<double>();
  };
}

void bind_blend(py::module_& module) {
  py::class_<Split>(module, "Split")
      .def(py::init<Dataset, Dataset>(), "train"_a, "held_out"_a, py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>());

  py::class_<Metric>(module, "Metric")
      .def(py::init([](const std::vector<Split>& splits, const Objective& loss, py::handle scorer,
                       bool neighbours) {
             return held_out_metric(splits, loss, scorer_of(scorer),
                                    neighbours ? Blocks::neighbours : Blocks::dealt);
           }),
           "splits"_a, "loss"_a, "scorer"_a, "neighbours"_a, py::keep_alive<1, 2>(),
           py::keep_alive<1, 4>())
      .def("__call__", [](const Metric& metric, const Array<double>& scores) {
        return from_matrix(metric(view(scores), Executor()).matrix().transpose());
      });
  module.def("improvement", [](const Array<double>& before, const Array<double>& after) {
    const BlockLosses first = losses_of(before);
    const BlockLosses second = losses_of(after);
    if (first.size() == 0 || first.rows() != second.rows() || first.cols() != second.cols()) {
      fail("expected two tables of losses with one shape");
    }
    const Eigen::ArrayXd falls = improvement(first, second);
    return Array<double>(falls.size(), falls.data());
  });

  module.def("scores_on", scores_on, "model"_a, "data"_a, "jobs"_a);
  module.def("row_hashes", row_hashes, "data"_a, "jobs"_a);
  module.def("best_constant", constant_of, "data"_a, "jobs"_a);
}

}  // namespace condex::bindings
