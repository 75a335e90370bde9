#include "model/model.hpp"

#include <pybind11/stl/filesystem.h>

#include <string_view>

#include "bindings/bindings.hpp"
#include "bindings/row_predictor.hpp"
#include "bindings/terms.hpp"
#include "io/file.hpp"
#include "io/format.hpp"
#include "model/combine.hpp"
#include "objective/objective.hpp"
#include "serving/predict.hpp"

namespace condex::bindings {
namespace {

Array<double> predict(const Model& model, const Table& table,
                      const std::optional<Array<double>>& offsets, Output output, int jobs) {
  const Rows rows(table, model.schema());
  if (offsets && offsets->size() != rows.size() * model.outputs()) fail("offset has a wrong size");
  Array<double> result({rows.size(), model.width(output)});
  double* out = result.mutable_data();
  run_native(jobs, py::none(), [&](const Executor& executor) {
    condex::predict(model, rows, view(offsets).data(), output, out, executor);
  });
  return result;
}

Model constant_model(const Schema& schema, Head head, std::vector<double> intercept) {
  return {schema, std::move(head), std::move(intercept), std::vector<Term>()};
}

// `weights` is models × outputs, or a vector that weighs all of a model's outputs alike.
Model combine_models(const std::vector<Model>& models, const Array<double>& weights, Head head) {
  if (weights.ndim() < 1 || weights.ndim() > 2 || weights.shape(0) != std::ssize(models)) {
    fail("combining needs a weight, or a row of weights, for each model");
  }
  const Index copies = weights.ndim() == 1 && !models.empty() ? models.front().outputs() : 1;
  std::vector<double> all;
  for (const double weight : view(weights)) all.insert(all.end(), copies, weight);
  return combine(models, all, std::move(head));
}

// A loaded model is about to be served, and here it is compiled without the GIL.
Model load_prepared(const std::filesystem::path& path) {
  Model model = load(path);
  prepare(model);
  return model;
}

Head make_head(const Objective& loss, Labels classes, bool column_shaped, bool needs_offset,
               bool several_labels) {
  return {.task = loss.classifies() || several_labels ? Task::classification : Task::regression,
          .link = loss.link(),
          .classes = std::move(classes),
          .column_shaped = column_shaped,
          .needs_offset = needs_offset,
          .several_labels = several_labels};
}

Model with_intercept(const Model& model, std::vector<double> intercept) {
  return {model.schema(), model.head(), std::move(intercept),
          std::vector(model.terms().begin(), model.terms().end())};
}

Model with_threshold(const Model& model, std::optional<double> threshold) {
  Head head = model.head();
  head.threshold = threshold;
  return model.with_head(std::move(head));
}

void raise_os_error(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(std::move(thrown));
  } catch (const FileError& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path().c_str());
  }
}

}  // namespace

void bind_model(py::module_& module) {
  py::enum_<Output>(module, "Output")
      .value("scores", Output::scores)
      .value("prediction", Output::prediction)
      .value("probabilities", Output::probabilities)
      .value("unit_scores", Output::unit_scores);

  py::enum_<Task>(module, "Task")
      .value("regression", Task::regression)
      .value("classification", Task::classification)
      .value("transform", Task::transform);

  py::enum_<Link>(module, "Link")
      .value("identity", Link::identity)
      .value("log", Link::log)
      .value("logit", Link::logit)
      .value("softmax", Link::softmax);

  py::class_<Head>(module, "Head")
      .def(py::init(&make_head), "loss"_a, "classes"_a, "column_shaped"_a, "needs_offset"_a,
           "several_labels"_a = false)
      .def_readonly("task", &Head::task)
      .def_readonly("link", &Head::link)
      .def_readonly("classes", &Head::classes)
      .def_readonly("column_shaped", &Head::column_shaped)
      .def_readonly("needs_offset", &Head::needs_offset)
      .def_readonly("several_labels", &Head::several_labels)
      .def_readonly("threshold", &Head::threshold);

  py::class_<Model> models(module, "Model");
  bind_terms(module, models);
  models.def_static("from_bytes", [](const py::bytes& bytes) { return deserialize(bytes); })
      .def("to_bytes", [](const Model& model) { return py::bytes(serialize(model)); })
      .def_static("load", load_prepared, "path"_a, py::call_guard<ReleaseGil>())
      .def("save", save, "path"_a, py::call_guard<ReleaseGil>())
      .def_static("constant", constant_model, "schema"_a, "head"_a, "intercept"_a)
      .def_static("combine", combine_models, "models"_a, "weights"_a, "head"_a)
      .def_property_readonly("schema", &Model::schema)
      .def_property_readonly("head", &Model::head)
      .def_property_readonly("outputs", &Model::outputs)
      .def_property_readonly("intercept",
                             [](const Model& model) { return to_array(model.intercept()); })
      .def_property_readonly("term_count", [](const Model& model) { return model.terms().size(); })
      .def("with_intercept", with_intercept, "intercept"_a)
      .def("with_threshold", with_threshold, "threshold"_a)
      .def("with_strict", &Model::with_strict)
      .def("predict", predict, "table"_a, "offsets"_a, "output"_a, "jobs"_a);

  py::register_local_exception_translator(raise_os_error);
  bind_row_predictor(module);
}

}  // namespace condex::bindings
