#include "bindings/row_predictor.hpp"

#include <array>
#include <memory>

#include "bindings/row_reader.hpp"
#include "serving/predict.hpp"

namespace condex::bindings {
namespace {

class RowPredictor {
 public:
  RowPredictor(py::handle model, py::handle fallback)
      : owner_(py::reinterpret_borrow<py::object>(model)),
        model_(&model.cast<const Model&>()),
        reader_(model_->schema(), py::reinterpret_borrow<py::object>(fallback)),
        classes_(model.attr("head").attr("classes").attr("tolist")()) {
    prepare(*model_);
  }

  py::object predict(py::handle row, py::handle offset, Output output) const {
    Scratch scratch;
    auto* coded = scratch.take<double>(model_->schema().width());
    reader_.read(row, coded);
    double* offsets = nullptr;
    if (!offset.is_none()) {
      offsets = scratch.take<double>(model_->outputs());
      reader_.read_offsets(offset, model_->outputs(), offsets);
    }
    const Head& head = model_->head();
    const Index width = model_->width(output);
    const bool classifies = head.task == Task::classification;
    if (width > 1 || head.task == Task::transform || (head.column_shaped && !classifies)) {
      Array<double> values(width);
      predict_row(*model_, coded, offsets, output, values.mutable_data(), scratch);
      return values;
    }
    double value = 0;
    predict_row(*model_, coded, offsets, output, &value, scratch);
    if (classifies) return classes_[static_cast<std::size_t>(value)];
    return py::float_(value);
  }

 private:
  py::object owner_;
  const Model* model_;
  RowReader reader_;
  py::tuple classes_;
};

struct Instance {
  PyObject head;
  const RowPredictor* predictor;  // Owned. Null until __init__ has run.
};

Instance& instance(PyObject* self) { return *reinterpret_cast<Instance*>(self); }

// Returns `action()`, or sets the Python error for what it throws and returns `failure`.
template <class Result, class Action>
Result guarded(Result failure, const Action& action) {
  try {
    return action();
  } catch (...) {
    py::detail::try_translate_exceptions();
    return failure;
  }
}

int initialize(PyObject* self, PyObject* arguments, PyObject* /*keywords*/) {
  return guarded(-1, [&] {
    const auto given = py::reinterpret_borrow<py::tuple>(arguments);
    if (instance(self).predictor != nullptr) throw py::type_error("a Model is immutable");
    instance(self).predictor = std::make_unique<RowPredictor>(given[0], given[1]).release();
    return 0;
  });
}

void deallocate(PyObject* self) {
  delete instance(self).predictor;
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

template <Output kOutput>
PyObject* predict(PyObject* self, PyObject* const* arguments, Py_ssize_t positional,
                  PyObject* keywords) {
  return guarded<PyObject*>(nullptr, [&] {
    const Py_ssize_t named = keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords);
    const bool has_offset = named == 1 && PyUnicode_CompareWithASCIIString(
                                              PyTuple_GET_ITEM(keywords, 0), "offset") == 0;
    if (positional != 1 || (named > 0 && !has_offset)) {
      throw py::type_error("expected one row by position, and no keyword but offset=");
    }
    const RowPredictor* predictor = instance(self).predictor;
    if (predictor == nullptr) throw py::type_error("this Model is not initialized");
    const py::handle offset = has_offset ? arguments[1] : Py_None;
    return predictor->predict(arguments[0], offset, kOutput).release().ptr();
  });
}

template <Output kOutput>
PyMethodDef method(const char* name, const char* documentation) {
  // CPython's tables hold every kind of function under one type, and the flags say which it is.
  auto* erased = reinterpret_cast<void (*)()>(predict<kOutput>);
  return {name, reinterpret_cast<PyCFunction>(erased), METH_FASTCALL | METH_KEYWORDS,
          documentation};
}

constexpr const char* kPredictOneDoc = R"(predict_one($self, row, /, *, offset=None)
--

One row of `predict`: a float, a class label, or an array for several outputs.

`row` is an array, list or tuple in the order of the training columns, or a dict by their names.
)";

constexpr const char* kPredictProbaOneDoc = R"(predict_proba_one($self, row, /, *, offset=None)
--

One row of `predict_proba`; shape (classes,). `row` is as for `predict_one`.
)";

}  // namespace

void bind_row_predictor(py::module_& module) {
  static std::array methods{method<Output::prediction>("predict_one", kPredictOneDoc),
                            method<Output::probabilities>("predict_proba_one", kPredictProbaOneDoc),
                            PyMethodDef{}};
  std::array slots{PyType_Slot{Py_tp_init, reinterpret_cast<void*>(initialize)},
                   PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
                   PyType_Slot{Py_tp_methods, methods.data()}, PyType_Slot{}};
  PyType_Spec spec{.name = "condex._core.RowPredictor",
                   .basicsize = sizeof(Instance),
                   .itemsize = 0,
                   .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                   .slots = slots.data()};
  const auto type = py::reinterpret_steal<py::object>(PyType_FromSpec(&spec));
  if (!type) throw py::error_already_set();
  module.attr("RowPredictor") = type;
}

}  // namespace condex::bindings
