#include "bindings/row_reader.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "bindings/times.hpp"

namespace condex::bindings {
namespace {

bool has_type(py::handle value, const py::object& type) {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

double checked(double converted) {
  if (converted == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return converted;
}

// The array may be unaligned.
template <class T>
void copy_values(const py::array& row, double* out) {
  const auto* bytes = static_cast<const char*>(row.data());
  const Index size = *row.shape();
  const Index stride = *row.strides();
  for (Index j = 0; j < size; ++j) {
    T value;
    std::memcpy(&value, bytes + j * stride, sizeof value);
    out[j] = value;
  }
}

}  // namespace

RowReader::RowReader(const Schema& schema, py::object fallback)
    : schema_(&schema), fallback_(std::move(fallback)), is_special_(schema.width()) {
  for (const Index j : checked_columns(schema)) is_special_[j] = 1;
  for (Index j = 0; j < schema.width(); ++j) {
    if (schema[j].has_labels()) is_special_[j] = 1;
    if (is_special_[j] != 0) special_.push_back(j);
  }
  const py::module_ numpy = py::module_::import("numpy");
  ndarray_ = numpy.attr("ndarray");
  numpy_number_ = numpy.attr("number");
  numpy_complex_ = numpy.attr("complexfloating");
  if (!schema.named()) return;
  for (const Column& column : schema.columns()) names_.emplace_back(column.name);
}

void RowReader::read(py::handle row, double* coded) const {
  if (py::type::handle_of(row).is(ndarray_)) {
    if (read_array(py::reinterpret_borrow<py::array>(row), coded)) return;
  } else if (PyList_CheckExact(row.ptr()) || PyTuple_CheckExact(row.ptr())) {
    return read_sequence(row, coded);
  } else if (PyDict_CheckExact(row.ptr()) && read_dict(row, coded)) {
    return;
  }
  read_sequence(py::list(fallback_.attr("values")(row)), coded);
}

bool RowReader::read_array(const py::array& row, double* coded) const {
  const py::dtype type = row.dtype();
  const bool wide = type.num() == py::dtype::num_of<double>();
  if (row.ndim() != 1 || type.byteorder() == '>') return false;
  if (!wide && type.num() != py::dtype::num_of<float>()) return false;
  require_width(*row.shape());
  wide ? copy_values<double>(row, coded) : copy_values<float>(row, coded);
  for (const Index j : special_) coded[j] = code_special(j, coded[j]);
  return true;
}

bool RowReader::read_dict(py::handle row, double* coded) const {
  for (Index j = 0; j < std::ssize(names_); ++j) {
    PyObject* value = PyDict_GetItemWithError(row.ptr(), names_[j].ptr());
    if (value == nullptr) {
      if (PyErr_Occurred() != nullptr) throw py::error_already_set();
      return false;
    }
    coded[j] = code(j, value);
  }
  return !names_.empty();
}

void RowReader::read_sequence(py::handle row, double* coded) const {
  for (Index j = 0; j < schema_->width(); ++j) {
    // Checked each time, since converting a value may run Python code that changes the list.
    require_width(PySequence_Fast_GET_SIZE(row.ptr()));
    coded[j] = code(j, PySequence_Fast_GET_ITEM(row.ptr(), j));
  }
}

void RowReader::read_offsets(py::handle offset, Index outputs, double* out) const {
  if (PyFloat_Check(offset.ptr()) || PyLong_Check(offset.ptr())) {
    std::fill_n(out, outputs, checked(PyFloat_AsDouble(offset.ptr())));
  } else {
    const Array<double> offsets = fallback_.attr("offsets")(offset);
    std::copy_n(offsets.data(), outputs, out);
  }
}

inline void RowReader::require_width(Index width) const {
  if (width == schema_->width()) return;
  fail("X has ", width, " features, but the model is expecting ", schema_->width(),
       " features as input");
}

inline double RowReader::code(Index column, py::handle value) const {
  if (PyFloat_CheckExact(value.ptr())) return code_number(column, PyFloat_AS_DOUBLE(value.ptr()));
  if (PyUnicode_Check(value.ptr())) return code_text(column, value);
  return code_other(column, value);
}

inline double RowReader::code_number(Index column, double number) const {
  return is_special_[column] != 0 ? code_special(column, number) : number;
}

double RowReader::code_special(Index column, double number) const {
  const Column& described = (*schema_)[column];
  if (described.levels.is_text() && !std::isnan(number)) {
    fail(schema_->describe(column), " held text at fit, but now holds numbers; ",
         "pass it as text, for example with dtype=str in read_csv");
  }
  check_number(*schema_, column, number);
  return described.has_labels() ? described.levels.code(number) : number;
}

double RowReader::code_time(Index column, double seconds, Form form) const {
  if (std::isnan(seconds) || form == Form::number) return code_number(column, seconds);
  check_form(*schema_, column, form);
  return (*schema_)[column].has_labels() ? code_special(column, seconds) : seconds;
}

double RowReader::code_text(Index column, py::handle text) const {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw py::error_already_set();
  return code_checked_text(*schema_, column, std::string_view(bytes, size));
}

double RowReader::code_other(Index column, py::handle value) const {
  if (value.is_none()) return code_number(column, kMissing);
  if (PyLong_Check(value.ptr())) return code_number(column, checked(PyLong_AsDouble(value.ptr())));
  const auto kept = py::reinterpret_borrow<py::object>(value);
  if (const auto time = read_time(kept)) return code_time(column, time->seconds, time->form);
  // NumPy counts complex numbers among its numbers.
  if (PyFloat_Check(kept.ptr()) ||
      (has_type(kept, numpy_number_) && !has_type(kept, numpy_complex_))) {
    return code_number(column, checked(PyFloat_AsDouble(kept.ptr())));
  }
  const bool is_text = (*schema_)[column].levels.is_text();
  const py::object read = fallback_.attr("value")(kept, column, is_text, schema_->describe(column));
  if (PyUnicode_Check(read.ptr())) return code_text(column, read);
  const auto [number, form] = read.cast<std::pair<double, Form>>();
  return code_time(column, number, form);
}

}  // namespace condex::bindings
